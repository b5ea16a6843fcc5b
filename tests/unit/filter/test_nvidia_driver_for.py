import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.gpufleet.cluster.plugins.filter.nvidia_driver_for import nvidia_driver_for


@pytest.mark.parametrize(
    ("request_", "branch", "kernel_module"),
    [
        ({"gpus": ["T4"]}, "580", "open"),
        ({"gpus": "g4dn.xlarge", "cuda_version": 12.4}, "580", "open"),
        ({"gpus": ["p3.2xlarge"], "cuda_version": "12.4.1"}, "580", "proprietary"),
        ({"gpus": ["10DE:1DB1", "0x1eb8"], "cuda_version": 12}, "580", "proprietary"),
        ({"gpus": ["Tesla K80"], "cuda_version": "11.8"}, "470", "proprietary"),
        ({"gpus": ["b200"], "cuda_version": 13.0}, "580", "open"),
        ({"gpus": ["NVIDIA H100 80GB HBM3"], "cuda_version": "13.2"}, "620", "open"),
        ({"gpus": [2330], "cuda_version": "13.2", "kernel_module": "proprietary"}, "595", "proprietary"),
        ({"gpus": [{"pci_id": "10de:20b0"}], "version": 535}, "535", "proprietary"),
        ({"gpus": ["GH200"], "version": "550.90.07"}, "550", "open"),
        ({"gpus": ["p6e-gb200.36xlarge"], "version": 595.84}, "595", "open"),
    ],
)
def test_choices(request_, branch, kernel_module):
    chosen = nvidia_driver_for(request_)
    assert (chosen["branch"], chosen["kernel_module"]) == (branch, kernel_module)
    assert chosen["reasons"]


@pytest.mark.parametrize(
    ("request_", "cause", "way_out"),
    [
        ({"gpus": ["V100"], "cuda_version": "13.0"}, "does not run on V100", "and CUDA 12 would work"),
        ({"gpus": ["K80"], "cuda_version": "12.0"}, "does not run on K80", "Driver 470 with"),
        ({"gpus": ["V100"], "version": 595}, "last branch for V100 (Volta) is 580", "Driver 580 with"),
        ({"gpus": ["V100"], "kernel_module": "open"}, "needs the proprietary", "Driver 580 with the proprietary"),
        ({"gpus": ["V100", "B200"]}, "needs the open", "separate hosts"),
        ({"gpus": ["T4"], "version": 615, "kernel_module": "proprietary"}, "after branch 610", "615 with the open"),
        ({"gpus": ["T4"], "version": 550, "cuda_version": "13.0"}, "needs driver 580.65.06", "Driver 580 with"),
        ({"gpus": ["T4"], "cuda_version": 12.10}, "needs quotes", '"12.1" or "12.10".'),
        ({"gpus": ["T4"], "version": 580.100}, "needs quotes", '"580.1" or "580.10" or "580.100".'),
        ({"gpus": ["T4"], "version": 595.80}, "needs quotes", "595.80"),
        ({"gpus": ["T4"], "version": "latest"}, "must be a version", '"580"'),
        ({"gpus": ["T4"], "version": "12.4"}, "must be a driver branch", '"580"'),
        ({"gpus": [0x1EB8]}, "needs quotes", "10de:1eb8"),
        ({"gpus": ["H1000"]}, "no NVIDIA GPU", "h100"),
        ({"gpus": ["m5.large"]}, "no NVIDIA GPU", "g4dn.xlarge"),
        ({"gpus": ["g4ad.xlarge"]}, "no NVIDIA GPU", "g4dn"),
        ({"gpus": ["10de:06d2"]}, "is not a GPU that", "Kepler"),
        ({"gpus": ["T4"], "cuda": "12.4"}, "Unknown key cuda", "cuda_version"),
        ({"gpus": []}, "at least one GPU", "T4"),
    ],
)
def test_refusals_name_the_cause_and_what_would_work(request_, cause, way_out):
    with pytest.raises(AnsibleFilterError) as error:
        nvidia_driver_for(request_)
    assert cause in str(error.value)
    assert way_out in str(error.value)


@pytest.mark.parametrize(
    ("request_", "warning"),
    [
        ({"gpus": ["10de:3900"]}, "not in this collection's table"),
        ({"gpus": ["p7.48xlarge"]}, "not in this collection's table"),
        ({"gpus": ["T4"], "version": 640}, "Branch 640 is newer"),
        ({"gpus": ["T4"], "cuda_version": "14.0"}, "CUDA 14.0 is newer"),
        ({"gpus": ["T4"], "version": 535}, "end of life in 2026-06"),
        ({"gpus": ["T4"], "version": 580, "cuda_version": "13.2"}, "PTX compilation may fail"),
        ({"gpus": ["B200"], "cuda_version": "12.4"}, "needs CUDA 12.8"),
        ({"gpus": ["g6f.large"]}, "GRID"),
    ],
)
def test_warnings(request_, warning):
    assert warning in " ".join(nvidia_driver_for(request_)["warnings"])

#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: eci_manifest
short_description: Pin and check the GPU hardware of Kubernetes and Argo manifests for Alibaba Cloud ECI
version_added: 1.2.0
description:
  - Reads Pod, Deployment, StatefulSet, ReplicaSet, Job and CronJob, and Argo's Workflow, WorkflowTemplate,
    ClusterWorkflowTemplate and CronWorkflow. Other kinds pass through. It asks no cluster and no cloud.
  - With any hardware option it pins, by writing the instance types, the ECI label, the GPU limit and the driver into
    each pod. With none it only checks. It fails on a finding of severity V(error), and then writes nothing.
  - The hardware options are for every pod, unless O(workloads) or O(templates) says otherwise. With neither
    O(instance_types) nor O(gpu_model), they are for the pods that already name a GPU type.
  - The collection's C(docs/eci.md) lists the findings. None of this has run against Alibaba Cloud.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.attributes.check_and_diff
requirements:
  - ruamel.yaml, where the module runs
options:
  src:
    description: A file, or a folder whose C(.yaml), C(.yml) and C(.json) files are read at any depth. At most 4 MiB in
      all.
    type: path
    required: true
  dest:
    description: The file or folder to write, which may be O(src). Comments and layout are kept. Unset, nothing is
      written.
    type: path
  instance_types: &instance_types
    description: Up to five, such as V(ecs.gn6i-c4g1.xlarge). ECI tries them in this order.
    type: list
    elements: str
  gpu_model: &gpu_model
    description: Such as V(T4), in place of instance types. It gives up to five types that hold what the pod requests,
      smallest first.
    type: str
  gpu_count: &gpu_count
    description: The GPU limit of each container that uses GPUs. Unset, a limit that is there stays, and a new one is
      all the GPUs of the smallest type.
    type: int
  cuda_version: &cuda_version
    description: What the work needs, such as V(12.4). The driver suits both this and the CUDA version in an image's
      tag.
    type: raw
  driver_version: &driver_version
    description: A driver branch, such as V(550), in place of the one that follows from CUDA.
    type: raw
  containers: &containers
    description: The containers that get GPUs. In a pod with none of these names, they are those that ask for a GPU
      already, or else the main one.
    type: list
    elements: str
  workloads:
    description: Hardware for single objects. An entry with only a name leaves that object as it is.
    type: list
    elements: dict
    suboptions:
      name:
        description: C(NAME) or C(KIND/NAME). For an object with no name, its C(generateName).
        type: str
        required: true
      instance_types: *instance_types
      gpu_model: *gpu_model
      gpu_count: *gpu_count
      cuda_version: *cuda_version
      driver_version: *driver_version
      containers: *containers
  templates:
    description: Hardware for single templates of a workflow. An entry with only a name leaves that template as it is.
    type: list
    elements: dict
    suboptions:
      name:
        description: C(TEMPLATE) or C(WORKFLOW/TEMPLATE). An inline template has the name of its step.
        type: str
        required: true
      instance_types: *instance_types
      gpu_model: *gpu_model
      gpu_count: *gpu_count
      cuda_version: *cuda_version
      driver_version: *driver_version
      containers: *containers
  severities:
    description: From a finding's code to V(error), V(warning), V(note) or V(ignore).
    type: dict
    default: {}
  extra_instance_types:
    description: Adds to the table of instance types, or corrects it.
    type: list
    elements: dict
    default: []
    suboptions:
      name:
        description: Such as V(ecs.gn8ia.4xlarge).
        type: str
        required: true
      vcpus:
        description: How many vCPUs.
        type: int
        required: true
      memory_gib:
        description: Its memory.
        type: float
        required: true
      gpus:
        description: How many GPUs.
        type: int
        default: 0
      gpu_model:
        description: Their model. Unset, it is the family's.
        type: str
      drivers:
        description: The available driver branches, the default first. Unset, they are the family's.
        type: list
        elements: int
attributes:
  check_mode:
    description: It writes nothing, and returns the same.
  diff_mode:
    description: It shows how O(dest) changes, without the Secrets.
"""

EXAMPLES = r"""
- name: Check a folder
  gpufleet.cluster.eci_manifest:
    src: manifests

- name: Give a Deployment one T4 and a driver for CUDA 12.4, in place
  gpufleet.cluster.eci_manifest:
    src: serve.yaml
    dest: serve.yaml
    gpu_model: T4
    cuda_version: "12.4"

- name: Give one step two A10s, another an AMD type, and the rest nothing
  gpufleet.cluster.eci_manifest:
    src: workflow.yaml
    templates:
      - name: train
        gpu_model: A10
        gpu_count: 2
      - name: prepare
        instance_types: [ecs.c7a.2xlarge, ecs.c6a.2xlarge]
  register: pinned
"""

RETURN = r"""
definitions:
  description: The objects as pinned, in the order of the files, for C(kubernetes.core.k8s). Secrets are left out,
    and only O(dest) gets them.
  returned: success
  type: list
  elements: dict
secrets:
  description: The names of those Secrets.
  returned: success
  type: list
  elements: str
findings:
  description: What is wrong after pinning, each with C(code), C(severity), C(file), C(line), C(object), C(message) and
    C(fix).
  returned: when the manifests could be read and pinned
  type: list
  elements: dict
pods:
  description: For each pod that names an instance type, its C(object), C(instance_types), C(driver), and C(gpus) by
    container.
  returned: success
  type: list
  elements: dict
summary:
  description: Lines for people, with each pod's hardware and the notes.
  returned: success
  type: list
  elements: str
  version_added: 1.3.0
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._eci import findings, manifests, review
from ..module_utils._eci.catalog import Catalog
from ..module_utils._eci.hardware_request import HardwareRequests
from ..module_utils._host.errors import Refusal
from ..module_utils._host.report import reporting

HARDWARE = {
    "instance_types": {"type": "list", "elements": "str"},
    "gpu_model": {"type": "str"},
    "gpu_count": {"type": "int"},
    "cuda_version": {"type": "raw"},
    "driver_version": {"type": "raw"},
    "containers": {"type": "list", "elements": "str"},
}
NAMED = {"type": "list", "elements": "dict", "options": {"name": {"type": "str", "required": True}, **HARDWARE}}


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "src": {"type": "path", "required": True},
            "dest": {"type": "path"},
            **HARDWARE,
            "workloads": NAMED,
            "templates": NAMED,
            "severities": {"type": "dict", "default": {}},
            "extra_instance_types": {
                "type": "list",
                "elements": "dict",
                "default": [],
                "options": {
                    "name": {"type": "str", "required": True},
                    "vcpus": {"type": "int", "required": True},
                    "memory_gib": {"type": "float", "required": True},
                    "gpus": {"type": "int", "default": 0},
                    "gpu_model": {"type": "str"},
                    "drivers": {"type": "list", "elements": "int"},
                },
            },
        },
        supports_check_mode=True,
    )
    params = module.params
    src, dest = params["src"], params["dest"]
    with reporting(module) as report:
        requests, catalog = HardwareRequests.stated(params), Catalog(params["extra_instance_types"] or ())
        severities = findings.severities(params["severities"] or {})
        files = manifests.read(src, dest)
        entries = [entry for file in files for entry in file.entries()]
        if not (objects := [entry for entry in entries if entry.is_object]):
            raise Refusal(f"{src} holds no Kubernetes object: nothing in it has an apiVersion and a kind.")
        report.warnings += review.pin_all(entries, requests, catalog)
        found = report.values["findings"] = review.check_all(entries, requests, catalog, severities)
        report.warnings += [review.describe(each) for each in found if each["severity"] == "warning"]
        if errors := [review.describe(each) for each in found if each["severity"] == "error"]:
            raise Refusal("\n".join(errors))
        if dest and (diffs := manifests.write(files, src, dest, module.check_mode)):
            report.changed = True
            report.values.update({"diff": diffs} if module._diff else {})
        report.values.update(
            definitions=[each.data for each in objects if not each.is_secret],
            secrets=[each.name for each in objects if each.is_secret],
            pods=review.hardware(entries),
        )
        report.values["summary"] = review.summary(report.values["pods"], found)


if __name__ == "__main__":
    main()

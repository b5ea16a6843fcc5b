"""A made-up host with one T4, on which the component nvidia_driver is planned and applied in this process.

dkms, modinfo, modprobe, nvidia-modprobe, nvidia-smi and systemctl are fakes. Each refuses an unknown call.
"""

import json
import shutil

import yaml

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.report import Report
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import components, executor, planner
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.node import Node, NodeRequest
from lab.settings import CHECKOUT
from tests.support.gpu_host import T4, GpuHost, address, smi_xml

ROLE = "nvidia_driver"
DEFAULTS = yaml.safe_load((CHECKOUT / f"roles/{ROLE}/defaults/main.yml").read_text())
MODULE = "updates/dkms/nvidia.ko"
FAKES = {
    "dkms": f"""
"remove -m nvidia -v "*) rm lib/modules/$7/{MODULE} && : > lib/modules/$7/modules.dep;;
"install --force -m nvidia -v "*)
    install -D usr/src/nvidia-$6/prebuilt lib/modules/$8/{MODULE} || exit 3
    echo {MODULE}: > lib/modules/$8/modules.dep
    mkdir -p var/lib/dkms/nvidia/$6; ln -sfn $PWD/usr/src/nvidia-$6 var/lib/dkms/nvidia/$6/source;;""",
    "modinfo": """
/lib/modules/*.ko) grep -aoE '(version|license)=[ -~]+' .$1 | sed 's/=/: /';;""",
    "modprobe": f"""
nvidia)
    fields=$(modinfo /$(echo lib/modules/*/{MODULE}))
    test -n "$fields" || {{ echo "modprobe: FATAL: Module nvidia not found" >&2; exit 1; }}
    case $fields in *NVIDIA*) kind="x86_64 Kernel Module";; *) kind="Open Kernel Module for x86_64";; esac
    mkdir -p sys/module/nvidia proc/driver/nvidia
    echo "$fields" | sed -n 's/^version: //p' > sys/module/nvidia/version
    echo "NVRM version: NVIDIA UNIX $kind  $(cat sys/module/nvidia/version)  Release" > proc/driver/nvidia/version;;
nvidia-uvm) test -d sys/module/nvidia && mkdir -p sys/module/nvidia_uvm;;""",
    "nvidia-modprobe": """
"-u -c=0") test -d sys/module/nvidia_uvm && mkdir -p dev && touch dev/nvidia-uvm dev/nvidia-uvm-tools;;""",
    "nvidia-smi": """
"-q -x")
    loaded=$(cat sys/module/nvidia/version) || exit 9
    library=$(cat usr/lib/nvidia/nvml-version) || exit 12
    if [ $loaded = $library ]; then exec sed "s/580.95.05/$loaded/" smi.xml; fi
    echo "Failed to initialize NVML: Driver/library version mismatch"; echo "NVML library version: ${library%.*}"
    exit 18;;""",
    "systemctl": """
"show --property=LoadState,ActiveState,MainPID,FragmentPath "*)
    unit=/usr/lib/systemd/system/$3.service
    test -e .$unit && printf 'LoadState=loaded\\nFragmentPath=%s\\n' $unit || echo LoadState=not-found
    test -e run/active/$3 && echo ActiveState=active || echo ActiveState=inactive
    echo MainPID=0;;
"is-enabled "*) test -e enabled/$2 && echo enabled || { echo disabled; exit 1; };;
"enable --no-reload "*) install -D /dev/null enabled/$3;;
"start "*) test -e usr/lib/systemd/system/$2.service && install -D /dev/null run/active/$2;;
"reset-failed "*) ;;""",
}


class DriverHost(GpuHost):
    def __init__(self, root, os_release, libcuda, **options):
        """`options` are the role's variables that every plan gets."""
        super().__init__(root)
        self.options = {name.removeprefix(f"{ROLE}_"): value for name, value in DEFAULTS.items()} | options
        self.host.kernel_release, self.host.machine = "6.1.0-9", "x86_64"
        self.host.environment.update(LD_LIBRARY_PATH=str(libcuda), FAULT="0")
        self.write("etc/os-release", os_release)
        self.write(f"lib/modules/{self.host.kernel_release}/build/Makefile", "")
        self.write("smi.xml", smi_xml({}))
        self.plug(address(0), T4)
        for name, cases in FAKES.items():
            self.program(name, f'case "$*" in{cases}\n*) echo "$0 $*" | tee -a unknown >&2; exit 64;;\nesac')

    @property
    def loaded(self):
        return self.host.peek("/sys/module/nvidia/version")

    def request(self, **options):
        return NodeRequest({ROLE: self.options | options}, [ROLE])

    def plan(self, **options):
        with self.host.snapshot():
            return planner.make(self.host, self.request(**options))

    def is_converged(self, **options):
        plan = self.plan(**options)
        return not (plan.has_work or plan.refusals)

    def apply(self, plan):
        assert not plan.refusals, plan.refusals
        report = Report()
        for each in plan.roles.values():
            executor.apply(self.host, each, report)
        return report

    def reboot(self):
        """udev loads the module. No service starts."""
        for folder in ("run", "dev", "sys/module", "proc/driver"):
            shutil.rmtree(self.root / folder, ignore_errors=True)
        self.host.run("modprobe", "nvidia").checked()

    def resume(self, pause):
        values = json.loads(json.dumps(pause.values))
        rest = components.planner(ROLE).resume(self.options, Node(self.host, self.request()), values)
        return self.apply(planner.NodePlan({ROLE: rest}))

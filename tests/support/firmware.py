"""A made-up second operation, which writes a version into a file. It shows that the engine knows nothing of drivers."""

import time
from dataclasses import dataclass

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.progress import Progress
from ansible_collections.gpufleet.cluster.plugins.module_utils._operations.operation import Operation


@dataclass
class Flashing(Progress):
    former: str = ""


class Flash(Operation):
    """It has no way back."""

    name, record_type = "flash", Flashing

    def plan(self, record):
        found = self.host.read("/firmware")
        return {"work": found != self.options["version"], "faults": [], "from": found, "to": self.options["version"]}

    def begin(self, record):
        record.former = self.host.read("/firmware")
        return record.former != self.options["version"]

    def _write(self, record, version):
        record.touched = True
        record.save(self.host)
        time.sleep(self.options.get("seconds", 0))
        self.host.replace("/firmware", version.encode())

    def run(self, record):
        return {"write": lambda: self._write(record, self.options["version"])}

    def verify(self, record):
        if self.host.read("/firmware") == self.host.read("/bad-firmware"):
            raise FleetError("The board does not start.")

    def target(self, record):
        return f"firmware {record.former if record.failure else self.options['version']}"


class FlashWithUndo(Flash):
    def undo(self, record):
        return {"write back": lambda: self._write(record, record.former)}

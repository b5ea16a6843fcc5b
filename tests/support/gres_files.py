"""gres.conf as sites write it, right or wrong, for the quick property tests and for those on the real slurmd."""

import re
from collections import Counter
from dataclasses import dataclass

from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.gres import Card, Detection
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import registration, verify
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.options import Options
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.registration import (
    Machine,
    Mode,
    RegistrationRequest,
)

WITH_NVML = Detection(frozenset({"nvml"}), frozenset())
MAX_Q = "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition"
# The first type of each is part of the name that AutoDetect finds.
TYPES = {
    "NVIDIA GeForce RTX 3090": ["rtx_3090", "rtx3090", "ampere"],
    "NVIDIA GeForce RTX 4090": ["4090", "rtx4090", "ada"],
    MAX_Q: ["max-q", "max_q", "big"],
}
NOISE = ["", "# Z\udcfcrich", "# Name=gpu File=/dev/nvidia9", "NodeName=g[5-9] Name=gpu Type=k80 File=/dev/null"]
FAULTS = ["untyped", "swapped", "missing", "twice", "count", "late flags", "capitals", "order of keys", "mark"]


@dataclass(frozen=True)
class Site:
    cards: list
    # What slurm.conf has for the node, by model.
    types: dict
    text: str
    autodetects: bool

    @property
    def counts(self):
        return dict(Counter(self.types[card.name] for card in self.cards))

    @property
    def gres(self):
        return registration.gres_text(self.counts)

    def _asked(self, text):
        detection = WITH_NVML if self.autodetects else Detection()
        machine = Machine("g1", self.cards, 1000, Options(), text, detection=detection)
        return machine, Node("g1", gpus=self.counts, gres=self.gres, memory_mib=900)

    def after_static(self, text):
        machine, node = self._asked(text)
        return registration.describe_or_refuse(machine, RegistrationRequest(mode=Mode.STATIC), node).gres_conf

    def passes_verify(self, text):
        machine, node = self._asked(text)
        return not list(verify.line_problems(machine, RegistrationRequest(mode=Mode.VERIFY), node, "gres.conf"))


def extra_keys(text):
    """By device file. Written apart from the product's parser."""
    found = {}
    for line in text.replace("\\\r\n", "").replace("\\\n", "").splitlines():
        words = line.partition("#")[0].split()
        for minor in re.findall(r"\d", "".join(re.findall(r"(?i)nvidia(\[[\d,]+\]|\d)", " ".join(words)))):
            kept = {word for word in words if re.match(r"(?i)(cores|cpus|links|flags)=", word)}
            found.setdefault(minor, kept)
    return found


def _with_fault(lines, fault, types):
    first, last = lines[0], lines[-1]
    if fault == "untyped":
        last.pop("Type", None)
    elif fault == "swapped" and len(types) > 1:
        others = dict(zip(types, reversed(types)))
        for line in lines:
            line.update({"Type": others[line["Type"]]} if "Type" in line else {})
    elif fault == "missing":
        lines.pop()
    elif fault == "twice":
        lines.insert(0, dict(first))
    elif fault == "count":
        first["Count"] = "7"
    elif fault == "late flags":
        last["Flags"] = "nvidia_gpu_env"
    elif fault == "capitals":
        first["Name"] = "GPU"
    elif fault == "order of keys":
        first["Name"] = first.pop("Name")


@st.composite
def sites(draw, devices="/dev", faults=()):
    """With no `faults`, only files that work."""
    models = draw(st.lists(st.sampled_from(sorted(TYPES)), min_size=1, max_size=2, unique=True))
    names = draw(st.permutations([*models, *draw(st.lists(st.sampled_from(models), max_size=3))]))
    minors = draw(st.permutations(range(len(names))))
    cards = [Card(name, f"{devices}/nvidia{minor}") for name, minor in zip(names, minors)]
    style = draw(st.sampled_from(["each", "each", "ranges", "each under nvml", "counts under nvml", "nvml alone"]))
    has_files = style in ("each", "ranges", "each under nvml")
    kinds = {name: draw(st.sampled_from(TYPES[name][: None if has_files or faults else 1])) for name in models}
    if faults and len(models) > 1:
        # Nothing could tell which card is meant if neither type named its model.
        kinds[models[0]] = draw(st.sampled_from(TYPES[models[0]][:2]))
    untyped = draw(st.booleans()) and draw(st.booleans())
    flags = draw(st.sampled_from([{}, {"Flags": "nvidia_gpu_env"}]))
    lines = []
    if style.startswith("each"):
        for place, (name, minor) in enumerate(draw(st.permutations(list(zip(names, minors))))):
            links = ",".join("-1" if other == place else "0" for other in range(len(names)))
            # AutoDetect holds these against the hardware's own.
            extras = [{}] if "nvml" in style else [{}, {"Cores": "0"}, {"CPUs": "0"}, {"Links": links}, {"Count": "1"}]
            line = {"Name": "gpu", "Type": kinds[name], "File": f"{devices}/nvidia{minor}"}
            lines.append({**line, **draw(st.sampled_from(extras)), **(flags if place % 2 == 0 else {})})
    elif style != "nvml alone":
        for model in models:
            own = sorted(str(minor) for name, minor in zip(names, minors) if name == model)
            where = {"File": f"{devices}/nvidia[{','.join(own)}]"} if has_files else {"Count": str(len(own))}
            lines.append({"Name": "gpu", "Type": kinds[model], **where, **flags})
    if untyped and has_files and draw(st.booleans()):
        lines = [{key: value for key, value in line.items() if key != "Type"} for line in lines]
    untyped = untyped and (has_files or not lines or bool(faults))
    fault = draw(st.sampled_from([*faults, None]))
    if lines:
        _with_fault(lines, fault, list(kinds.values()))
    prefix = draw(st.sampled_from(["", "NodeName=g1 ", *([] if faults else ["NodeName=g[1-4] "])]))
    gap, comment = draw(st.sampled_from([" ", "\t", " \\\n  "])), draw(st.sampled_from(["", " # a note"]))
    written = [prefix + gap.join(f"{key}={value}" for key, value in line.items()) + comment for line in lines]
    for noise in draw(st.lists(st.sampled_from(NOISE), max_size=2)):
        written.insert(draw(st.integers(0, len(written))), noise)
    if "nvml" in style:
        written.insert(0, "AutoDetect=nvml")
    text = "\n".join(written) + draw(st.sampled_from(["\n", ""]))
    text = ("\ufeff" if fault == "mark" else "") + text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))
    return Site(cards, dict.fromkeys(models, "") if untyped else kinds, text, "nvml" in style)

"""The script that signals jobs before a block's end, with fake Slurm commands whose output is cut."""

import subprocess

import pytest

from lab.settings import CHECKOUT
from tests.support.gpu_host import GpuHost

START = 1798696384
REPLIES = {
    "scontrol": f"ReservationName=end StartTime={START} EndTime=1798699984 Nodes=gpu[1-2] NodeCnt=2\n",
    "squeue": f"12:{START - 1}\n123:{START + 1}\n124:NONE\n",
}


@pytest.mark.parametrize("cut", REPLIES)
@pytest.mark.parametrize(("now", "due"), [(START - 901, []), (START - 900, ["123", "124"])], ids=["early", "due"])
def test_no_cut_sends_a_signal_early_or_to_another_job_and_the_next_run_sends_the_rest(tmp_path, cut, now, due):
    host = GpuHost(tmp_path)
    (tmp_path / "signals").mkdir()
    (tmp_path / "signals/end").write_text("USR1@900\n")
    script = (CHECKOUT / "roles/pcluster_capacity/files/gpufleet-signal-jobs").read_text()
    script = script.replace("/etc/gpufleet", str(tmp_path)).replace("/var/lib/gpufleet", str(tmp_path))
    host.program("date", f"echo {now}")
    host.program("scancel", "")

    def run(length):
        shown = {name: reply[:length] if name == cut else reply for name, reply in REPLIES.items()}
        host.program("scontrol", f"printf %s '{shown['scontrol']}'")
        elsewhere = 'case "$*" in *"--nodelist=gpu[1-2] "*) ;; *) echo 9:NONE ;; esac'
        host.program("squeue", f"{elsewhere}; printf %s '{shown['squeue']}'")
        subprocess.run(["sh", "-c", script], env={"PATH": host.path}, check=False, timeout=60)

    for length in range(len(REPLIES[cut]) + 1):
        run(length)
    assert host.calls("scancel") == [f"--signal=USR1 {job}" for job in due]

import subprocess
import sys

OUTLIVES_ITS_PARENT = """
import multiprocessing, os, time
from ansible_collections.gpufleet.cluster.plugins.plugin_utils import runs

def task(parent, has_asked):
    print(runs.this_run({}).process.pid == parent, flush=True)
    has_asked.set()
    while os.getppid() == parent:
        time.sleep(0.01)
    print(runs.this_run({}))

forks = multiprocessing.get_context("fork")
has_asked = forks.Event()
forks.Process(target=task, args=(os.getpid(), has_asked)).start()
has_asked.wait(30)
os._exit(0)
"""


def test_a_task_that_outlives_its_playbook_is_no_run_that_could_take_a_hold():
    done = subprocess.run([sys.executable, "-c", OUTLIVES_ITS_PARENT], capture_output=True, text=True, timeout=60)
    assert done.stdout == "True\n"
    assert "Refusal: The ansible-playbook of this task has ended." in done.stderr

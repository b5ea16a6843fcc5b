"""Jobs and partitions on the head node of the lab's cluster."""

import re
import shlex

from tests.support.on_lab import controller, eventually


def submit(partition, *options, script="sleep 3600"):
    argv = ["sbatch", "--parsable", "--no-requeue", "-o", "/dev/null", "-p", partition, *options, "--wrap", script]
    return controller.sh(f"runuser -u admin -- {shlex.join(argv)}")


def job_state(job):
    return controller.sh(f"squeue -h --states=all -j {job} -o %T")


def running(partition, *options, **more):
    job = submit(partition, *options, **more)
    eventually(lambda: job_state(job) == "RUNNING")
    return job


def stays_pending(partition, *options):
    """It has been passed over by a scheduling pass that had its chance."""
    job = submit(partition, *options)
    eventually(lambda: controller.sh(f"squeue -h -j {job} -o %r") != "None" or job_state(job) != "PENDING")
    assert job_state(job) == "PENDING"
    return job


def cancel_all():
    controller.sh("scancel --user admin")
    eventually(lambda: not controller.sh("squeue -h"))


def field(kind, name, key):
    return re.search(rf"\b{key}=(\S+)", controller.sh(f"TZ=UTC0 scontrol show {kind} {name}"))[1]


def partition_state(name):
    return field("partition", name, "State")

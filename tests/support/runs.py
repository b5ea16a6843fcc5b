"""Runs of ansible-playbook, as the holds name them."""

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.ownership import Run
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.processes import Process

ELSEWHERE = Process("another machine", 7, "1")
FIRST, SECOND = Run("a", "site, run by AWX job 1", ELSEWHERE), Run("b", "site, run by AWX job 2", ELSEWHERE)

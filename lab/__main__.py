"""python -m lab COMMAND"""

from __future__ import annotations

import argparse
import os
import resource
import subprocess
import sys

from lab import cluster, demo, environments, settings, tools
from lab.bench import measures
from lab.cloud import control
from lab.shell import LabError, step


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m lab")
    commands = parser.add_subparsers(dest="command", required=True)
    tour = commands.add_parser("demo", help="take bare nodes to a GPU job, and a Capacity Block from search to release")
    tour.add_argument("--core", choices=environments.CORES, help="use this ansible-core, and not the installed one")
    bench = commands.add_parser("bench", help="print the collection's costs as ratios")
    bench.add_argument("--only", nargs="+", choices=measures.MEASURES, default=list(measures.MEASURES))
    cloud = commands.add_parser("cloud", help="start a cloud with no Slurm, or move its time on")
    cloud.add_argument("action", choices=["up", "start-blocks", "end-blocks"])
    commands.add_parser("up", help="start bare nodes").add_argument("layout", choices=cluster.LAYOUTS)
    commands.add_parser("down", help="stop the cloud, and remove the lab's containers and network")
    commands.add_parser("molecule", help="run Molecule scenarios").add_argument("scenarios", nargs="+")
    commands.add_parser("run", help="run a command in the lab's environment").add_argument("argv", nargs="...")
    return parser


def _molecule(scenarios: list[str]) -> None:
    if tools.docker_problem():
        tools.leave_out(f"the Molecule scenarios {', '.join(scenarios)}")
        return
    for scenario in scenarios:
        with step(f"The scenario {scenario}"):
            subprocess.run(["molecule", "test", "--scenario-name", scenario], check=True, timeout=3600)


def main() -> None:
    arguments = _parser().parse_args()
    settings.enter()
    if arguments.command == "run":
        # A program that crashes in a test would leave its core file in the checkout, and so in the tarball.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.execvp(arguments.argv[0], arguments.argv)
    elif arguments.command == "demo":
        if arguments.core:
            programs = environments.core(arguments.core, "boto3", "ruamel.yaml")
            os.environ["PATH"] = os.pathsep.join([str(programs), *os.get_exec_path()])
        demo.main()
    elif arguments.command == "molecule":
        _molecule(arguments.scenarios)
    elif arguments.command == "cloud" and arguments.action == "up":
        control.up()
    elif arguments.command == "cloud":
        control.Cloud().ask(arguments.action.replace("-", "_"))
    elif arguments.command == "down":
        control.down()
        if not tools.docker_problem():
            cluster.down()
    elif problem := tools.docker_problem():
        raise LabError(f"The lab needs Docker, but {problem}.")
    elif arguments.command == "bench":
        measures.main(arguments.only)
    else:
        control.down()
        cluster.up(arguments.layout)
        if arguments.layout == "capacity":
            control.up(with_slurm=True)


if __name__ == "__main__":
    try:
        main()
    except (LabError, subprocess.SubprocessError) as error:
        sys.exit(f"lab: {error}")

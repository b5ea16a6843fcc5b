UV_VERSION := 0.13.15
UV := .tools/bin/uv
# The lab's environment makes this checkout gpufleet.cluster, and keeps every tool away from real AWS.
LAB := PATH="$(CURDIR)/.venv/bin:$$PATH" python -m lab
RUN := $(LAB) run

.PHONY: help demo bench test test-all check shell clean demo-tools tools scenarios other-tests

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1: \2/p' Makefile

demo: demo-tools ## Simulated hosts from bare to a GPU job, and a Capacity Block from search to release
	@$(LAB) demo

bench: demo-tools ## The collection's costs, as ratios taken in one run
	@$(LAB) bench

check: tools ## Linters, type checks and the quick tests; needs no Docker
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy -p ansible_collections.gpufleet.cluster.plugins -p lab
	$(RUN) lint-imports
	$(RUN) ansible-lint --offline
	$(RUN) pytest -q -n 2 -m "not slow and not thorough"

test: tools ## All of that, the slow tests on the lab's cloud and Kubernetes, and three Molecule scenarios
	$(MAKE) --no-print-directory --jobs=2 scenarios other-tests

# These two run side by side, since each keeps about one core busy. The second prints once it has ended.
scenarios:
	PYTEST_ADDOPTS='-m "not thorough"' $(LAB) molecule default upgrade ecs

other-tests:
	@($(MAKE) check && $(RUN) pytest -q -m "slow and not thorough") > .tools/tests.log 2>&1; status=$$?; cat .tools/tests.log; exit $$status

test-all: test ## Also the thorough tests, the other scenarios, Debian 13, and the oldest and newest ansible-core
	$(RUN) pytest -q -m thorough
	$(LAB) molecule systems slurm upgrade upgrade_node capacity driver real_driver awx install ignored_gpus takeover
	LAB_DEBIAN=13 $(LAB) molecule default slurm capacity real_driver
	$(UV) venv --quiet --allow-existing --python .venv/bin/python .tools/core-2.16
	$(UV) pip install --quiet --python .tools/core-2.16 'ansible-core==2.16.*' boto3 ruamel.yaml
	PATH="$(CURDIR)/.tools/core-2.16/bin:$(CURDIR)/.venv/bin:$$PATH" .venv/bin/python -m lab demo
	$(LAB) down

shell: demo-tools ## A shell in which ansible-playbook reaches the lab
	@$(RUN) $${SHELL:-sh}

clean: ## Stop the lab's cloud, and remove its containers and network
	@python3 -m lab down

demo-tools: $(UV)
	@echo "==> Installing Ansible, pcluster and moto into .venv"
	@$(UV) sync --quiet --frozen --compile-bytecode --inexact --only-group demo

tools: $(UV)
	$(UV) sync --quiet --frozen --compile-bytecode

$(UV):
	python3 -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)

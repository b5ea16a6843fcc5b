---
name: CI

"on":
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make check

  # make check runs them on one ansible-core only, and each core has rules of its own.
  sanity:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {core: "2.16", python: "3.11"}
          - {core: "2.19", python: "3.11"}
          - {core: "2.22", python: "3.13"}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install 'ansible-core==${{ matrix.core }}.*'
      - name: Install what is shipped, which leaves out the lab
        run: |
          ansible-galaxy collection build
          ansible-galaxy collection install -p "$RUNNER_TEMP/collections" gpufleet-cluster-*.tar.gz
          install -D tests/config.yml "$RUNNER_TEMP/collections/ansible_collections/gpufleet/cluster/tests/config.yml"
      - run: ansible-test sanity --venv --python ${{ matrix.python }}
        working-directory: ${{ runner.temp }}/collections/ansible_collections/gpufleet/cluster

---
# The upgrade on single nodes: Debian with Slurm and Docker, and simulated Ubuntu and Rocky.
scenario:
  test_sequence: [destroy, create, prepare, converge, verify, destroy]
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/inventories/lab
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory/hosts.yml
# Each file has a node of its own.
verifier:
  options:
    numprocesses: "3"
    dist: loadfile

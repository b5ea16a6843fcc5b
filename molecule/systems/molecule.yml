---
# site on simulated Rocky 9, Amazon Linux 2023 and Ubuntu 24.04, with real dnf and apt.
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/inventories/lab
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory/hosts.yml

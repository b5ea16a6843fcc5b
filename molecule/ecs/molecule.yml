---
# site on a bare Debian node, and on one laid out like Amazon's ECS GPU image.
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/inventories/lab
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory/hosts.yml

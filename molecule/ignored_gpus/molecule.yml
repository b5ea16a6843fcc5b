---
# gpufleet_ignored_gpus on a mixed fleet: display cards under Slurm and ECS, and a card that is too old for the driver.
scenario:
  test_sequence: [destroy, create, converge, verify, destroy]
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/inventories/lab
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory/hosts.yml

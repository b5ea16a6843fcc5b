---
# Prerun and the dependency step would call Galaxy.
prerun: false
dependency:
  enabled: false
ansible:
  cfg:
    defaults:
      callback_result_format: yaml
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/inventories/lab
  playbooks:
    create: ../shared/create.yml
    destroy: ../shared/destroy.yml
verifier:
  name: testinfra
  options:
    ansible-inventory: ${MOLECULE_PROJECT_DIRECTORY}/inventories/lab
    rootdir: ${MOLECULE_PROJECT_DIRECTORY}
    durations: "8"
    v: true

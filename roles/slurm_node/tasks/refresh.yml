---
- name: Keep other runs off the host
  gpufleet.cluster.node_owner:
    state: taken
    purpose: site

- name: Give the node the config that now has other nodes' new lines
  block:
    - name: Fetch it, and have slurmd read it
      ansible.builtin.import_tasks: join.yml
      vars:
        __slurm_node_second_visit: true
  always:
    - name: Give the host back, and end our drain if the node works
      gpufleet.cluster.node_hold:
        state: released

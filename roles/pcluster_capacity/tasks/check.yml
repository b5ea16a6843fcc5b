---
- name: Check that no variable is missing or malformed
  ansible.builtin.fail:
    msg: "{{ item['message'] }}"
  loop:
    - wrong: "{{ not pcluster_capacity_cluster_name }}"
      message: No cluster is named. Set pcluster_capacity_cluster_name.
    - wrong: "{{ pcluster_capacity_action == 'release' and not pcluster_capacity_release_to }}"
      message: The queues have no destination. Set pcluster_capacity_release_to to block, ondemand, spot, inactive or removed.
    - wrong: "{{ pcluster_capacity_action == 'fleet' and not pcluster_capacity_fleet_state }}"
      message: No state is given for the fleet. Set pcluster_capacity_fleet_state to running or stopped.
    - wrong: "{{ pcluster_capacity_signal is not regex('^(none|(B:)?(HUP|INT|QUIT|TERM|USR1|USR2|URG)@[1-9][0-9]{1,5})?$') }}"
      message: >-
        pcluster_capacity_signal is malformed. It must be like USR1@900 or B:USR1@900: one of HUP, INT, QUIT, TERM, USR1, USR2 and URG,
        and 10 or more seconds before termination begins.
    - wrong: "{{ pcluster_capacity_signal not in ['', 'none'] and not __pcluster_capacity_slurm | bool }}"
      message: pcluster_capacity_signal needs the head node, so leave pcluster_capacity_manage_slurm on.
  loop_control:
    label: variables
  when: item['wrong'] | bool

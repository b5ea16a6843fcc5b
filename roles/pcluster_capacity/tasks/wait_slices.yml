---
# Each level has as many slices as all before it: a wait of days nests only a few includes, and a short one skips few.
- name: Wait for some slices
  ansible.builtin.include_tasks: wait_slice.yml
  loop: "{{ range([[__pcluster_capacity_wait['slices'] | int, 1] | max, 200] | min) | list }}"
  loop_control:
    loop_var: __pcluster_capacity_slice

- name: Wait for more
  ansible.builtin.include_tasks: wait_slices.yml
  when: __pcluster_capacity_wait['is_waiting'] | bool

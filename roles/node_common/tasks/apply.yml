---
# A module run that fails gives the host back itself. One that pauses keeps it for the tasks that follow.
- name: Apply the plan, which takes minutes if a kernel module is built
  gpufleet.cluster.node_components:
    step: apply
  when: __node_plan['has_work']
  register: __node_apply

- name: Reboot where the driver needs it
  ansible.builtin.include_tasks: reboot.yml
  when: __node_apply['waits_for'] | default('') == 'reboot'

- name: Join Slurm where that needs the controller's files
  ansible.builtin.include_tasks: join.yml
  when: __node_apply['waits_for'] | default('') == 'controller_files'

- name: Change the controller's config where static nodes need it
  ansible.builtin.include_tasks: define.yml
  when: "'waits_for' in __node_apply or __node_plan['controller'] in __node_plans['changing_controllers']"

---
- name: Keep jobs that would not finish from starting
  gpufleet.cluster.slurm_reservation:
    name: "{{ item['name'] }}"
    nodes: "{{ item['nodes'] }}"
    start_time: "{{ item['start_time'] }}"
    flags: [ignore_jobs, overlap]
  loop: "{{ __pcluster_capacity_guards }}"
  loop_control:
    label: "{{ item['name'] }} from {{ item['start_time'] }}"
  when: item['requested'] or item['unguarded'] or item['name'] in __pcluster_capacity_reservations

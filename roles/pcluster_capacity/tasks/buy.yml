---
- name: Renew the hold for as long as the payment may take
  ansible.builtin.import_tasks: renew.yml
  vars:
    __pcluster_capacity_next_task_seconds: "{{ pcluster_capacity_wait_timeout }}"
  when: not ansible_check_mode

# Bound to what the plan checked: that block, or one of that type, size, zone and platform.
- name: Buy, adopt or extend the block
  vars:
    __pcluster_capacity_request: "{{ __pcluster_capacity_change['block'] }}"
    __pcluster_capacity_planned: "{{ __pcluster_capacity_change['capacity_reservation'] }}"
  gpufleet.cluster.ec2_capacity_block:
    region: "{{ __pcluster_capacity_change['region'] }}"
    profile: "{{ pcluster_capacity_profile or omit }}"
    name: "{{ __pcluster_capacity_request['name'] or omit }}"
    reservation_id: "{{ __pcluster_capacity_planned['capacity_reservation_id'] or omit }}"
    instance_type: "{{ __pcluster_capacity_planned['instance_type'] }}"
    instance_count: "{{ __pcluster_capacity_planned['instance_count'] }}"
    availability_zone: "{{ __pcluster_capacity_planned['availability_zone'] }}"
    platform: "{{ __pcluster_capacity_planned['platform'] }}"
    duration_hours: "{{ __pcluster_capacity_request['duration_hours'] or omit }}"
    start_after: "{{ __pcluster_capacity_request['start_after'] or omit }}"
    start_before: "{{ __pcluster_capacity_request['start_before'] or omit }}"
    prefer: "{{ __pcluster_capacity_request['prefer'] }}"
    max_total_price: "{{ __pcluster_capacity_request['max_total_price'] or omit }}"
    approved_offering: >-
      {{ __pcluster_capacity_request['approved_offering'] if __pcluster_capacity_request['approved_offering'] is mapping else omit }}
    extend_to: "{{ __pcluster_capacity_request['extend_to'] or omit }}"
    buy_again: "{{ __pcluster_capacity_request['buy_again'] }}"
    tags: "{{ __pcluster_capacity_request['tags'] or omit }}"
    wait_timeout: "{{ pcluster_capacity_wait_timeout }}"
  register: __pcluster_capacity_purchase
  diff: true

- name: Pass the block on to later AWX jobs
  ansible.builtin.set_stats:
    aggregate: false
    data:
      pcluster_capacity_reservation: "{{ __pcluster_capacity_bought }}"

- name: Pass the offer on, so that a job after an approval pays for nothing else
  ansible.builtin.set_stats:
    aggregate: false
    data:
      pcluster_capacity_approved_offering: "{{ __pcluster_capacity_offer }}"
  when: ansible_check_mode

# At once, since the update takes long and may fail.
- name: Show the payment
  ansible.builtin.debug:
    msg: "{{ __pcluster_capacity_purchase['summary'] }}"
  when: __pcluster_capacity_offer | length > 0 and not ansible_check_mode

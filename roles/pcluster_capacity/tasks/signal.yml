---
- name: Install the signal's script and timer
  ansible.builtin.copy:
    src: "{{ item | basename }}"
    dest: "{{ item }}"
    mode: "{{ '0755' if 'sbin' in item else '0644' }}"
  loop:
    - /usr/local/sbin/gpufleet-signal-jobs
    - /etc/systemd/system/gpufleet-signal-jobs.service
    - /etc/systemd/system/gpufleet-signal-jobs.timer
  register: __pcluster_capacity_units

- name: Make the folder of signals
  ansible.builtin.file:
    path: "{{ __pcluster_capacity_signals }}"
    state: directory
    mode: "0755"

- name: Write which signal is sent, and when
  ansible.builtin.copy:
    content: "{{ pcluster_capacity_signal }}\n"
    dest: "{{ __pcluster_capacity_signals }}/{{ item['name'] }}"
    mode: "0644"
  loop: "{{ __pcluster_capacity_requested_guards }}"
  loop_control:
    label: "{{ item['name'] }}"

- name: Start the timer
  ansible.builtin.systemd_service:
    name: gpufleet-signal-jobs.timer
    state: started
    enabled: true
    daemon_reload: "{{ __pcluster_capacity_units is changed }}"

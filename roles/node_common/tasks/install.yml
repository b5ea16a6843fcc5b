---
- name: Create folders for {{ node_common_role }}
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: u+rwx,go+rx
  loop: "{{ __node_common_plan['roles'][node_common_role]['folders'] }}"

- name: Write files for {{ node_common_role }}
  ansible.builtin.copy:
    dest: "{{ item['key'] }}"
    content: "{{ item['value'] }}"
    owner: root
    group: root
    mode: "0644"
  loop: "{{ __node_common_plan['roles'][node_common_role]['files'] | dict2items }}"
  loop_control:
    label: "{{ item['key'] }}"

# ansible.builtin.apt cannot install and remove in one transaction, has no time limit, and installs python3-apt unasked.
# Someone's dead repository may fail the update; the install then says if it mattered.
- name: Install packages, which takes minutes if a kernel module is built, for {{ node_common_role }}
  ansible.builtin.command:
    argv: "{{ ['timeout', '3600', 'sh', '-c', __node_common_script, 'sh'] + __node_common_packages }}"
  vars:
    __node_common_packages: "{{ __node_common_plan['roles'][node_common_role]['packages'] }}"
    __node_common_script: >-
      apt-get -q update;
      dpkg --force-confdef --force-confold --configure --pending;
      exec apt-get -q -y --no-install-recommends --allow-downgrades -o DPkg::Lock::Timeout=600
      -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold install "$@"
  environment:
    DEBIAN_FRONTEND: noninteractive
    # needrestart would restart slurmd and Docker under their jobs.
    NEEDRESTART_SUSPEND: "1"
  changed_when: true
  when: __node_common_packages | length > 0

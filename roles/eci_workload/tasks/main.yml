---
- name: Check that manifests are named and kubernetes.core is installed
  ansible.builtin.fail:
    msg: >-
      {{ 'Applying needs the collection kubernetes.core: ansible-galaxy collection install kubernetes.core'
         if eci_workload_src else 'No manifests are named. Set eci_workload_src to a file or a folder of manifests.' }}
  vars:
    __eci_workload_can_apply: "{{ 'kubernetes.core.k8s_config_resource_name' is filter }}"
  # On ansible-core 2.16 that test fails where it should be false, which the lookup absorbs.
  when: eci_workload_src | length == 0 or not lookup('ansible.builtin.vars', '__eci_workload_can_apply', errors='ignore')

- name: Check the keys of eci_workload_pin
  ansible.builtin.fail:
    msg: >-
      eci_workload_pin must be a mapping with keys among {{ __eci_workload_options | join(', ') }}.
      It has: {{ __eci_workload_unknown | join(', ') }}.
  vars:
    __eci_workload_unknown: >-
      {{ __eci_workload_pin | list | difference(__eci_workload_options)
         if __eci_workload_pin is mapping else [__eci_workload_pin] }}
  when: __eci_workload_unknown | length > 0

- name: Pin and check the manifests
  gpufleet.cluster.eci_manifest:
    src: "{{ __eci_workload_src }}"
    dest: "{{ __eci_workload_dest or omit }}"
    instance_types: "{{ __eci_workload_pin['instance_types'] | default(omit) }}"
    gpu_model: "{{ __eci_workload_pin['gpu_model'] | default(omit) }}"
    gpu_count: "{{ __eci_workload_pin['gpu_count'] | default(omit) }}"
    cuda_version: "{{ __eci_workload_pin['cuda_version'] | default(omit) }}"
    driver_version: "{{ __eci_workload_pin['driver_version'] | default(omit) }}"
    containers: "{{ __eci_workload_pin['containers'] | default(omit) }}"
    workloads: "{{ __eci_workload_pin['workloads'] | default(omit) }}"
    templates: "{{ __eci_workload_pin['templates'] | default(omit) }}"
    severities: "{{ __eci_workload_pin['severities'] | default(omit) }}"
    extra_instance_types: "{{ __eci_workload_pin['extra_instance_types'] | default(omit) }}"
  register: __eci_workload_pinned

- name: Show each pod's hardware, and the notes
  ansible.builtin.debug:
    msg: "{{ __eci_workload_pinned['summary'] }}"

# Included, since a task of a missing collection fails as soon as it is read.
- name: Apply them to the cluster
  ansible.builtin.include_tasks: cluster.yml

---
- name: State the request
  ansible.builtin.set_fact:
    __nvidia_driver_request:
      version: "{{ nvidia_driver_version }}"
      cuda_version: "{{ nvidia_driver_cuda_version }}"
      kernel_module: "{{ nvidia_driver_kernel_module }}"
      source: "{{ nvidia_driver_source }}"
      repo_url: "{{ nvidia_driver_repo_url }}"
      repo_fingerprint: "{{ nvidia_driver_repo_fingerprint }}"
      persistence: "{{ nvidia_driver_persistence }}"
      allow_replace: "{{ nvidia_driver_allow_replace }}"
      allow_reboot: "{{ nvidia_driver_allow_reboot }}"

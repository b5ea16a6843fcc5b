---
# How to reach the lab. A real inventory needs none of this.
lab_keys: "{{ lookup('ansible.builtin.env', 'LAB_KEYS') }}"
lab_name: "{{ lookup('ansible.builtin.env', 'LAB_NAME') }}"

ansible_user: admin
ansible_python_interpreter: /usr/bin/python3
ansible_pipelining: true
ansible_ssh_private_key_file: "{{ lab_keys }}/ssh"
ansible_ssh_common_args: >-
  -F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR
  -o 'ProxyCommand=docker exec -i {{ lab_name }}-%h busybox nc 127.0.0.1 22'

# Stand-ins for NVIDIA's two repositories and Docker's, signed with the lab's own key.
nvidia_driver_repo_url: http://repo/cuda
nvidia_driver_repo_fingerprint: "{{ lookup('ansible.builtin.file', lab_keys ~ '/fingerprint') }}"
nvidia_container_toolkit_repo_url: http://repo/libnvidia-container
nvidia_container_toolkit_repo_fingerprint: "{{ nvidia_driver_repo_fingerprint }}"
nvidia_container_toolkit_docker_repo_url: http://repo/docker
nvidia_container_toolkit_docker_repo_fingerprint: "{{ nvidia_driver_repo_fingerprint }}"

# A stand-in for Amazon's bucket.
ecs_agent_repo_url: http://repo/ecs
ecs_agent_key_url: http://repo/ecs/key
ecs_agent_repo_fingerprint: "{{ nvidia_driver_repo_fingerprint }}"

# A node's health check finds the metadata service and ECS on its own loopback, where a test may run their stand-in.
gpu_health_aws_environment:
  AWS_EC2_METADATA_SERVICE_ENDPOINT: http://127.0.0.1:51690
  AWS_ENDPOINT_URL: http://127.0.0.1:51690

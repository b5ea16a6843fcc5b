---
# The image for AWX's jobs: ansible-builder build --tag REGISTRY/gpufleet-ee
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.11
    python_path: /usr/bin/python3.11
  ansible_core:
    package_pip: ansible-core>=2.19,<2.20
  ansible_runner:
    package_pip: ansible-runner
  galaxy: requirements-optional.yml
  python:
    # It must be the version of your clusters.
    - aws-parallelcluster==3.16.1
    - boto3
    # From 51, every Ansible command prints a deprecation warning.
    - cryptography<51
    - kubernetes
    - ruamel.yaml
    # pcluster imports it without declaring it.
    - six
  system:
    - nodejs [platform:rpm]
    - openssh-clients [platform:rpm]
    - sshpass [platform:rpm]
  exclude:
    # Only its export and import modules need awxkit.
    all_from_collections: [awx.awx]
additional_build_steps:
  append_final:
    # Or site on a mistyped host, and any job with a mistyped exclusion, would succeed with a warning.
    - ENV ANSIBLE_HOST_PATTERN_MISMATCH=error

---
minor_changes:
  - >-
    nvidia_driver - Ubuntu's signed, prebuilt kernel modules can be installed, upgraded and removed. Set
    ``nvidia_driver_source`` to ``prebuilt``; ``distro`` takes them where Secure Boot would reject what DKMS builds.
  - The plan lists the packages that apt or dnf installs as dependencies.
bugfixes:
  - >-
    nvidia_driver - on Ubuntu the ``gcc-N`` and ``g++-N`` that built the kernel are installed, and DKMS uses them. The
    driver did not build for the 6.8 kernels of 22.04.
  - >-
    An install that would bring a new kernel as a dependency is refused. EPEL's ``dkms`` now gets the
    ``kernel-devel-matched`` of an installed kernel. Where Debian 13's headers metapackage would bring a new kernel,
    ``nvidia_driver_kernel_updates=auto`` holds the kernel and warns.
  - nvidia_container_toolkit - on RHEL 10 and compatible systems, Docker gets the ``kernel-modules-extra`` that it needs to start.
  - nvidia_driver - with dnf, a version that is older than its module stream's newest can be installed.
  - nvidia_driver - from Ubuntu's repository, data-centre GPUs get the ``-server`` driver, and an installed flavour stays.
  - nvidia_driver - the headers of kernel 6.12 are found on Amazon Linux 2023.7.
  - nvidia_driver - ``nvidia-utils-580`` is no longer required from NVIDIA's repository for Ubuntu.
  - nvidia_driver - an rpm driver before branch 560 is installed with ``nvidia-modprobe``.
  - upgrade_driver - a running ``nvidia-cdi-refresh`` is stopped before the driver is unloaded.

# Release files, and the grains that Salt 3008.4 makes of them.
- files:
    /etc/os-release: "PRETTY_NAME=\"Ubuntu 24.04.1 LTS\"\nNAME=\"Ubuntu\"\nVERSION_ID=\"24.04\"\nVERSION_CODENAME=noble\nID=ubuntu\n"
    /etc/lsb-release: "DISTRIB_ID=Ubuntu\nDISTRIB_RELEASE=24.04\nDISTRIB_CODENAME=noble\nDISTRIB_DESCRIPTION=\"Ubuntu 24.04.1 LTS\"\n"
  grains: {"lsb_distrib_id": "Ubuntu", "lsb_distrib_release": "24.04", "lsb_distrib_codename": "noble", "lsb_distrib_description": "Ubuntu 24.04.1 LTS", "os": "Ubuntu", "os_family": "Debian", "oscodename": "noble", "osfullname": "Ubuntu", "osrelease": "24.04", "osrelease_info": [24, 4], "osmajorrelease": 24, "osfinger": "Ubuntu-24.04"}
- files:
    /etc/os-release: "PRETTY_NAME=\"Debian GNU/Linux forky/sid\"\nNAME=\"Debian GNU/Linux\"\nVERSION_CODENAME=forky\nID=debian\n"
    /etc/debian_version: "forky/sid\n"
  grains: {"os": "Debian", "os_family": "Debian", "oscodename": "forky", "osfullname": "Debian GNU/Linux", "lsb_distrib_id": "Debian GNU/Linux", "lsb_distrib_codename": "forky", "osrelease": "forky/sid", "osrelease_info": ["forky/sid"], "osfinger": "Debian-forky/sid"}
- files:
    /etc/os-release: "NAME=\"Linux Mint\"\nID=linuxmint\nVERSION_ID=\"22\"\nVERSION_CODENAME=wilma\n"
    /etc/lsb-release: "DISTRIB_ID=LinuxMint\nDISTRIB_RELEASE=22\nDISTRIB_CODENAME=wilma\n"
  grains: {"lsb_distrib_id": "LinuxMint", "lsb_distrib_release": "22", "lsb_distrib_codename": "wilma", "os": "Mint", "os_family": "Debian", "oscodename": "wilma", "osfullname": "Linux Mint", "osrelease": "22", "osrelease_info": [22], "osmajorrelease": 22, "osfinger": "Linux Mint-22"}
- files:
    /etc/os-release: "NAME=\"Red Hat Enterprise Linux\"\nVERSION=\"9.4 (Plow)\"\nID=\"rhel\"\nVERSION_ID=\"9.4\"\nPRETTY_NAME=\"Red Hat Enterprise Linux 9.4 (Plow)\"\n"
  grains: {"os": "RedHat", "os_family": "RedHat", "oscodename": "Plow", "osfullname": "Red Hat Enterprise Linux", "lsb_distrib_id": "Red Hat Enterprise Linux", "lsb_distrib_release": "9.4", "lsb_distrib_codename": "Red Hat Enterprise Linux 9.4 (Plow)", "osrelease": "9.4", "osrelease_info": [9, 4], "osmajorrelease": 9, "osfinger": "Red Hat Enterprise Linux-9"}
- files:
    /etc/os-release: "NAME=\"CentOS Linux\"\nVERSION=\"7 (Core)\"\nID=\"centos\"\nVERSION_ID=\"7\"\nPRETTY_NAME=\"CentOS Linux 7 (Core)\"\n"
    /etc/centos-release: "CentOS Linux release 7.9.2009 (Core)\n"
  grains: {"os": "CentOS", "os_family": "RedHat", "oscodename": "CentOS Linux 7 (Core)", "osfullname": "CentOS Linux", "lsb_distrib_id": "CentOS Linux", "lsb_distrib_codename": "CentOS Linux 7 (Core)", "osrelease": "7.9.2009", "osrelease_info": [7, 9, 2009], "osmajorrelease": 7, "osfinger": "CentOS Linux-7"}
- files:
    /etc/os-release: "NAME=\"CentOS Stream\"\nVERSION=\"9\"\nID=\"centos\"\nVERSION_ID=\"9\"\nPRETTY_NAME=\"CentOS Stream 9\"\n"
  grains: {"os": "CentOS Stream", "os_family": "RedHat", "oscodename": "CentOS Stream 9", "osfullname": "CentOS Stream", "lsb_distrib_id": "CentOS Stream", "lsb_distrib_release": "9", "lsb_distrib_codename": "CentOS Stream 9", "osrelease": "9", "osrelease_info": [9], "osmajorrelease": 9, "osfinger": "CentOS Stream-9"}
- files:
    /etc/os-release: "NAME=\"Rocky Linux\"\nVERSION=\"9.4 (Blue Onyx)\"\nID=\"rocky\"\nVERSION_ID=\"9.4\"\nPRETTY_NAME=\"Rocky Linux 9.4 (Blue Onyx)\"\n"
  grains: {"os": "Rocky", "os_family": "RedHat", "oscodename": "Blue Onyx", "osfullname": "Rocky Linux", "lsb_distrib_id": "Rocky Linux", "lsb_distrib_release": "9.4", "lsb_distrib_codename": "Blue Onyx", "osrelease": "9.4", "osrelease_info": [9, 4], "osmajorrelease": 9, "osfinger": "Rocky Linux-9"}
- files:
    /etc/os-release: "NAME=\"AlmaLinux\"\nVERSION=\"9.4 (Seafoam Ocelot)\"\nID=\"almalinux\"\nVERSION_ID=\"9.4\"\nPRETTY_NAME=\"AlmaLinux 9.4 (Seafoam Ocelot)\"\n"
  grains: {"os": "AlmaLinux", "os_family": "RedHat", "oscodename": "Seafoam Ocelot", "osfullname": "AlmaLinux", "lsb_distrib_id": "AlmaLinux", "lsb_distrib_release": "9.4", "lsb_distrib_codename": "Seafoam Ocelot", "osrelease": "9.4", "osrelease_info": [9, 4], "osmajorrelease": 9, "osfinger": "AlmaLinux-9"}
- files:
    /etc/os-release: "NAME=\"Oracle Linux Server\"\nVERSION=\"9.4\"\nID=\"ol\"\nVERSION_ID=\"9.4\"\nPRETTY_NAME=\"Oracle Linux Server 9.4\"\n"
  grains: {"os": "OEL", "os_family": "RedHat", "oscodename": "Oracle Linux Server 9.4", "osfullname": "Oracle Linux Server", "lsb_distrib_id": "Oracle Linux Server", "lsb_distrib_release": "9.4", "lsb_distrib_codename": "Oracle Linux Server 9.4", "osrelease": "9.4", "osrelease_info": [9, 4], "osmajorrelease": 9, "osfinger": "Oracle Linux Server-9"}
- files:
    /etc/os-release: "NAME=\"Fedora Linux\"\nVERSION=\"40 (Server Edition)\"\nID=fedora\nVERSION_ID=40\nVERSION_CODENAME=\"\"\nPRETTY_NAME=\"Fedora Linux 40 (Server Edition)\"\n"
  grains: {"os": "Fedora", "os_family": "RedHat", "oscodename": "", "osfullname": "Fedora Linux", "lsb_distrib_id": "Fedora Linux", "lsb_distrib_release": "40", "lsb_distrib_codename": "", "osrelease": "40", "osrelease_info": [40], "osmajorrelease": 40, "osfinger": "Fedora Linux-40"}
- files:
    /etc/os-release: "NAME=\"Amazon Linux\"\nVERSION=\"2023\"\nID=\"amzn\"\nVERSION_ID=\"2023\"\nPRETTY_NAME=\"Amazon Linux 2023.5\"\n"
  grains: {"os": "Amazon", "os_family": "RedHat", "oscodename": "Amazon Linux 2023.5", "osfullname": "Amazon Linux", "lsb_distrib_id": "Amazon Linux", "lsb_distrib_release": "2023", "lsb_distrib_codename": "Amazon Linux 2023.5", "osrelease": "2023", "osrelease_info": [2023], "osmajorrelease": 2023, "osfinger": "Amazon Linux-2023"}
- files:
    /etc/os-release: "NAME=\"openSUSE Leap\"\nVERSION=\"15.6\"\nID=\"opensuse-leap\"\nVERSION_ID=\"15.6\"\nPRETTY_NAME=\"openSUSE Leap 15.6\"\nCPE_NAME=\"cpe:/o:opensuse:leap:15.6\"\n"
  grains: {"os": "SUSE", "os_family": "Suse", "oscodename": "openSUSE Leap 15.6", "osfullname": "Leap", "lsb_distrib_id": "openSUSE Leap", "lsb_distrib_release": "15.6", "lsb_distrib_codename": "openSUSE Leap 15.6", "osrelease": "15.6", "osrelease_info": [15, 6], "osmajorrelease": 15, "osfinger": "Leap-15"}
- files:
    /etc/os-release: "NAME=\"openSUSE Tumbleweed\"\n# VERSION=\"20240901\"\nID=\"opensuse-tumbleweed\"\nVERSION_ID=\"20240901\"\nPRETTY_NAME=\"openSUSE Tumbleweed\"\nCPE_NAME=\"cpe:2.3:o:opensuse:tumbleweed:20240901:*:*:*:*:*:*:*\"\n"
  grains: {"os": "SUSE", "os_family": "Suse", "oscodename": "openSUSE Tumbleweed", "osfullname": "openSUSE Tumbleweed", "lsb_distrib_id": "openSUSE Tumbleweed", "lsb_distrib_release": "20240901", "lsb_distrib_codename": "openSUSE Tumbleweed", "osrelease": "20240901", "osrelease_info": [20240901], "osmajorrelease": 20240901, "osfinger": "openSUSE Tumbleweed-20240901"}
- files:
    /etc/os-release: "NAME=\"SLES\"\nVERSION=\"15-SP6\"\nVERSION_ID=\"15.6\"\nPRETTY_NAME=\"SUSE Linux Enterprise Server 15 SP6\"\nID=\"sles\"\nCPE_NAME=\"cpe:/o:suse:sles:15:sp6\"\n"
  grains: {"os": "SUSE", "os_family": "Suse", "oscodename": "SUSE Linux Enterprise Server 15 SP6", "osfullname": "SLES", "lsb_distrib_id": "SLES", "lsb_distrib_release": "15.6", "lsb_distrib_codename": "SUSE Linux Enterprise Server 15 SP6", "osrelease": "15.6", "osrelease_info": [15, 6], "osmajorrelease": 15, "osfinger": "SLES-15"}
- files:
    /etc/os-release: "NAME=\"Arch Linux\"\nPRETTY_NAME=\"Arch Linux\"\nID=arch\nBUILD_ID=rolling\n"
  grains: {"os": "Arch", "os_family": "Arch", "oscodename": "Arch Linux", "osfullname": "Arch Linux", "lsb_distrib_id": "Arch Linux", "lsb_distrib_codename": "Arch Linux", "osrelease": ""}
- files:
    /etc/os-release: "NAME=\"Alpine Linux\"\nID=alpine\nVERSION_ID=3.20.3\nPRETTY_NAME=\"Alpine Linux v3.20\"\n"
  grains: {"os": "Alpine", "os_family": "Alpine", "oscodename": "Alpine Linux v3.20", "osfullname": "Alpine Linux", "lsb_distrib_id": "Alpine Linux", "lsb_distrib_release": "3.20.3", "lsb_distrib_codename": "Alpine Linux v3.20", "osrelease": "3.20.3", "osrelease_info": [3, 20, 3], "osmajorrelease": 3, "osfinger": "Alpine Linux-3"}
- files:
    /etc/os-release: "NAME='Gentoo'\nID='gentoo'\nPRETTY_NAME='Gentoo Linux'\nVERSION_ID='2.15'\n"
  grains: {"os": "Gentoo", "os_family": "Gentoo", "oscodename": "Gentoo Linux", "osfullname": "Gentoo", "lsb_distrib_id": "Gentoo", "lsb_distrib_release": "2.15", "lsb_distrib_codename": "Gentoo Linux", "osrelease": "2.15", "osrelease_info": [2, 15], "osmajorrelease": 2, "osfinger": "Gentoo-2"}
- files:
    /etc/os-release: "NAME=\"VMware Photon OS\"\nVERSION=\"5.0\"\nID=photon\nVERSION_ID=5.0\nPRETTY_NAME=\"VMware Photon OS/Linux\"\n"
    /etc/lsb-release: "DISTRIB_ID=\"VMware Photon OS\"\nDISTRIB_RELEASE=\"5.0\"\nDISTRIB_CODENAME=Photon\n"
  grains: {"lsb_distrib_id": "VMware Photon OS", "lsb_distrib_release": "5.0", "lsb_distrib_codename": "Photon", "os": "VMware Photon OS", "os_family": "RedHat", "oscodename": "Photon", "osfullname": "VMware Photon OS", "osrelease": "5.0", "osrelease_info": [5, 0], "osmajorrelease": 5, "osfinger": "VMware Photon OS-5"}
- files:
    /etc/os-release: "NAME=\"Pop!_OS\"\nID=pop\nVERSION_ID=\"22.04\"\nVERSION_CODENAME=jammy\n"
    /etc/lsb-release: "DISTRIB_ID=Pop\nDISTRIB_RELEASE=22.04\nDISTRIB_CODENAME=jammy\n"
  grains: {"lsb_distrib_id": "Pop", "lsb_distrib_release": "22.04", "lsb_distrib_codename": "jammy", "os": "Pop", "os_family": "Debian", "oscodename": "jammy", "osfullname": "Pop!_OS", "osrelease": "22.04", "osrelease_info": [22, 4], "osmajorrelease": 22, "osfinger": "Pop!_OS-22.04"}

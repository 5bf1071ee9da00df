web2: {service.enabled: []}
vm.swappiness: {sysctl.present: [value: 60]}
escape: {sysctl.present: [name: //.//.etc.passwd, value: 1]}
two lines: {sysctl.present: [name: vm.swappiness, value: "1\nvm.other = 2"]}
Etc/UTC: {timezone.system: []}
Mars/Olympus: {timezone.system: []}
shell: {locale.system: [name: '$(reboot)']}
snd-dummy: {kmod.present: []}
listed: {kmod.absent: [persist: True]}
sized: {mount.mounted: [name: {{ out }}/sized, device: tmpfs, fstype: tmpfs, opts: 'size=2M,mode=1777,noauto,exec', persist: False]}
bound: {mount.mounted: [name: {{ out }}/a b, device: {{ out }}/source, fstype: none, opts: bind]}
stranger: {mount.mounted: [name: {{ out }}/stranger, device: tmpfs, fstype: tmpfs, persist: False]}
change: {test.succeed_with_changes: []}
watching: {mount.mounted: [name: {{ out }}/stranger, device: tmpfs, fstype: tmpfs, persist: False, watch: [test: change]]}
/dev/other: {mount.fstab_absent: [fs_file: /a]}
saved: {iptables.append: [chain: INPUT, if: lo, jump: ACCEPT, save: {{ out }}/rules]}
quoted: {iptables.append: [chain: INPUT, comment: 'a" -j "ACCEPT', jump: DROP]}
flag: {iptables.chain_present: [name: -F]}

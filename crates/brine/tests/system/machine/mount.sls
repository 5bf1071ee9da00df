new: {mount.mounted: [name: {{ out }}/new/, device: tmpfs, fstype: tmpfs, mkmnt: True, opts: 'size=1m,nosuid']}
busy: {mount.mounted: [name: {{ out }}/busy, device: tmpfs, fstype: tmpfs, opts: [noexec]]}
nowhere: {mount.mounted: [name: {{ out }}/nowhere, device: tmpfs, fstype: tmpfs]}
listed: {mount.mounted: [name: {{ out }}/other, device: /dev/sdz1, fstype: ext4, mount: False, pass_num: 2]}
stale: {mount.unmounted: [name: {{ out }}/stale, persist: True]}
swap: {mount.swap: [name: {{ out }}/swapfile]}
entry: {mount.fstab_present: [name: tmpfs, fs_file: {{ out }}/entry, fs_vfstype: tmpfs]}
/dev/old: {mount.fstab_absent: [fs_file: /old]}
change: {cmd.run: [name: 'true', onlyif: 'false']}
watching: {mount.mounted: [name: {{ out }}/entry, device: tmpfs, fstype: tmpfs, opts: defaults, persist: False, watch: [cmd: change]]}

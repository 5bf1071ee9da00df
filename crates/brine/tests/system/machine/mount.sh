mkdir busy stale other entry
printf '# mine\ntmpfs %s/stale tmpfs defaults 0 0\n/dev/old /old ext4 defaults\n' "$out" >/etc/fstab
mount -t tmpfs tmpfs busy
mount -t tmpfs tmpfs stale
# The kernel's swap is left alone.
echo 'Filename Type Size Used Priority' >swaps
mount --bind swaps /proc/swaps
echo 'for name; do :; done; echo "$name file 1024 0 -2" >>swaps' | stand_in swapon
left() { cat /etc/fstab; grep "^tmpfs $out/" /proc/mounts | cut -d' ' -f2,4 | sed 's/,relatime//; s/,inode64//' | sort; }

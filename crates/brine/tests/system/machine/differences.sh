hide systemctl
fake_sysctl
fake_modules snd-dummy
init_script web2
echo 'vm.swappiness = 10' >/etc/sysctl.conf
printf 'listed\n' >/etc/modules-load.d/salt_managed.conf
printf '# caf\351\r\n/dev/a /a ext4 defaults' >/etc/fstab
ln -sf /usr/share/zoneinfo/Etc/UTC /etc/localtime
printf '0.0 0 0.0\n0\nLOCAL\n' >/etc/adjtime
mkdir sized source 'a b' stranger
mount -t tmpfs -o size=1m tmpfs sized
mount -t ramfs ramfs stranger
iptables -A INPUT -i lo -j ACCEPT
left() { cat /etc/sysctl.conf /etc/adjtime; cat -A /etc/fstab; iptables -S INPUT; ls | grep rules; }

fake_sysctl
fake_modules new old
hide timedatectl
printf '# mine\nvm.swappiness=60\n' >/etc/sysctl.conf
echo old >/etc/modules-load.d/salt_managed.conf
ln -sf /usr/share/zoneinfo/Etc/UTC /etc/localtime
echo Etc/UTC >/etc/timezone
echo 'LANG=C' >/etc/default/locale
echo '# en_US ISO-8859-1' >/etc/locale.gen
mount -t tmpfs tmpfs /usr/lib/locale
left() {
  cat /etc/sysctl.conf new.conf sys/vm/swappiness sys/net/ipv4/ip_forward modules /etc/modules-load.d/salt_managed.conf /etc/timezone
  readlink /etc/localtime
  grep -h '^[a-zL]' /etc/locale.gen /etc/default/locale
  LC_ALL=C locale -a | grep en_US
}

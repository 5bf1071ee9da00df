# A real systemd is process 1 of a namespace, with these units alone and too few capabilities to change
# the kernel. Its control groups are plain files, made ahead, so it can make no scope.
mkdir /run/lock /run/units
for folder in /run/lock /dev/shm /sys/fs/cgroup; do mount -t tmpfs tmpfs $folder; done
mkdir /sys/fs/cgroup/systemd
mount -t tmpfs tmpfs /sys/fs/cgroup/systemd
group() { mkdir -p "/sys/fs/cgroup/systemd/$1" && : >"/sys/fs/cgroup/systemd/$1/cgroup.procs"; }
group init.scope
echo 'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"' | stand_in systemd-run

mount -t tmpfs tmpfs /etc/systemd/system
echo '[Unit]' | tee /run/units/default.target >/run/units/multi-user.target
unit() {
  group "system.slice/$1.service"
  printf '[Unit]\nDefaultDependencies=no\nStartLimitIntervalSec=0\n[Service]\nKillMode=process\n%b\n' "$2"
  printf '[Install]\nWantedBy=multi-user.target\n%s\n' "$3"
}
logs() { echo "Exec$1=/bin/sh -c 'echo %N $1 $2 >>$out/log'"; }
script="Type=oneshot\nRemainAfterExit=yes\n$(logs Start '$$WORD')\n$(logs Stop)\n$(logs Reload)"
for name in web idle stale edited hidden; do unit $name "$script" >/etc/systemd/system/$name.service; done
unit daemon 'ExecStart=/bin/sleep 600' Alias=nickname.service >/etc/systemd/system/daemon.service
unit broken 'Type=oneshot\nExecStart=/bin/false' >/etc/systemd/system/broken.service
unit late "$script" >late.service
mv /etc/systemd/system/hidden.service /run/units

echo 1:name=systemd:/ >cgroup
env container=test SYSTEMD_UNIT_PATH=/etc/systemd/system:/run/systemd/system:/run/units \
  unshare --pid --fork --kill-child --mount-proc sh -c 'mount --bind cgroup /proc/1/cgroup &&
    exec setpriv --bounding-set=-all,+setuid,+setgid,+dac_override,+kill /lib/systemd/systemd --system' >/dev/null 2>&1 &
parent=$!
trap 'kill -KILL $parent' EXIT
until [ -S /run/systemd/private ]; do kill -0 $parent; sleep 0.05; done
enter="nsenter --target $(pgrep -P $parent) --pid --mount --root --wd"
$enter systemctl start stale edited
$enter systemctl enable stale
$enter systemctl mask locked hidden
: >log

left() {
  while $enter systemctl list-jobs --no-legend | grep -q service; do sleep 0.05; done
  $enter systemctl list-units --no-legend --plain --type=service --state=active | cut -d' ' -f1
  find /etc/systemd/system /run/systemd/system -type l | sort
}

# run.sh STORY SALT-CALL...: the story sets the scene, and defines `left` to show the effects.
# It may set `enter` to a command that salt-call is run under.
umask 022
out=$PWD enter=
cp -a /etc etc
mount --bind etc /etc
mount -t tmpfs tmpfs /run
mkdir bin
PATH=$out/bin:$PATH

hide() { for name; do mount --bind /dev/null "$(command -v "$name")"; done; }
stand_in() { { echo '#!/bin/sh'; echo "cd $out"; cat; } >"bin/$1"; chmod +x "bin/$1"; }

# An init script that really starts a process.
init_script() {
  cat >"/etc/init.d/$1" <<END
#!/bin/sh
### BEGIN INIT INFO
# Provides: $1
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
[ "\$1" = status ] || echo "$1 \$1" >>$out/log
start() { start-stop-daemon --start --background --make-pidfile --pidfile /run/$1.pid --startas /bin/sleep -- 600; }
stop() { start-stop-daemon --stop --oknodo --remove-pidfile --pidfile /run/$1.pid; }
case \$1 in
  start) ${2:-start} ;;
  stop) stop ;;
  restart) stop; start ;;
  status) start-stop-daemon --status --pidfile /run/$1.pid ;;
esac
END
  chmod +x "/etc/init.d/$1"
}
trap 'cat /run/*.pid 2>/dev/null | xargs -r kill' EXIT

# The kernel is left alone: its modules are lines in a file.
fake_modules() {
  mount -t tmpfs tmpfs /usr/lib/modules 2>/dev/null || { mkdir -p /usr/lib/modules; mount -t tmpfs tmpfs /usr/lib/modules; }
  mkdir "/lib/modules/$(uname -r)"
  for name; do touch "/lib/modules/$(uname -r)/$name.ko.xz"; done
  echo 'old 16384 0' >modules
  echo 'echo Module Size Used by; cat modules' | stand_in lsmod
  echo 'for name; do :; done; echo "$name 16384 0" | tr - _ >>modules' | stand_in modprobe
  echo 'for name; do :; done; sed -i "/^$name /d" modules' | stand_in rmmod
}

# Likewise its settings.
fake_sysctl() {
  mkdir -p sys/vm sys/net/ipv4
  echo 60 >sys/vm/swappiness
  echo 0 >sys/net/ipv4/ip_forward
  printf '1\t2\n' >sys/net/ipv4/range
  mount --bind sys/vm /proc/sys/vm
  mount --bind sys/net /proc/sys/net
}

. "$1"
shift
for pass in preview first second; do
  [ $pass = preview ] && test=True || test=False
  $enter "$@" --out=json state.apply case test=$test >$pass || true
  { left; cat log; } >$pass.left 2>&1 || true
  : >log
done

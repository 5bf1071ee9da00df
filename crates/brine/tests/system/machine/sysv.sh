hide systemctl
echo 'echo N 2' | stand_in runlevel
for name in web idle stale; do init_script $name; done
init_script broken false
echo 'update-rc.d "$1" defaults' | stand_in insserv
update-rc.d stale defaults
service stale start
: >log
left() { ls /etc/rc2.d | grep -E 'web|idle|stale|broken'; ls /run | grep pid; }

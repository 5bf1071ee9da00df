#!/bin/sh
# The start of each maintainer script. docs/install.md says what they do together.
#
# Brine diverts Salt's files and does not conflict with its packages. With a conflict, apt would
# remove them before any script of ours had run, and under --purge that deletes /etc/salt.
set -e

salt_packages='salt-api salt-cloud salt-common salt-master salt-minion salt-proxy salt-ssh salt-syndic'
shared_files='@SHARED_FILES@'
info=${DPKG_ADMINDIR:-/var/lib/dpkg}/info
mark='# Added by the package brine'
shelters=/var/lib/brine-conffiles
rotation=/etc/logrotate.d/brine

# Where Salt's copy of a file is kept: beside ours, under a name that nothing loads by itself.
aside() {
  case $1 in
  *.1.gz) echo "${1%.1.gz}.distrib.1.gz" ;;
  */_*) echo "${1%/*}/distrib${1##*/}" ;;
  *) echo "$1.distrib" ;;
  esac
}

divert() {
  for file in $shared_files; do
    dpkg-divert --quiet --package brine --rename --divert "$(aside "$file")" --add "$file"
    # dpkg does not know that these two paths may be one file.
    case $file in
    /lib/*) dpkg-divert --quiet --package brine --no-rename --divert "$(aside "/usr$file")" --add "/usr$file" ;;
    esac
  done
}

diverted() {
  LC_ALL=C dpkg-divert --list brine | sed -n 's/^diversion of \([^ ]*\) to .* by brine$/\1/p'
}

undivert() {
  for file in $(diverted | grep -v ^/etc/); do
    dpkg-divert --quiet --package brine --rename --remove "$file"
  done
}

# Filters one of dpkg's files. It keeps its mode, and is never seen half-written.
rewrite() {
  target=$1
  shift
  cp -p "$target" "$target-brine"
  "$@" <"$target" >"$target-brine"
  if cmp -s "$target" "$target-brine"; then
    rm "$target-brine"
  else
    sync "$target-brine"
    mv "$target-brine" "$target"
  fi
}

is_installed() {
  case $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) in
  '' | not-installed | config-files) return 1 ;;
  esac
}

configuration_of() {
  dpkg-query -W -f '${Conffiles}\n' "$1" | awk '$1 ~ "^/etc/salt/" { print $1 }'
}

# dpkg purges no configuration file that is diverted. The link keeps an upgrade from finding it deleted.
shelter() {
  [ "$(dpkg-divert --truename "$1")" = "$1" ] || return 0
  mkdir -p "$shelters${1%/*}"
  ln -sfn "$1" "$shelters$1"
  dpkg-divert --quiet --package brine --no-rename --divert "$shelters$1" --add "$1"
}

# For all but the files that are named.
unshelter() {
  for file in $(diverted | grep ^/etc/ | grep -vxF "$1"); do
    dpkg-divert --quiet --package brine --no-rename --remove "$file"
    rm -f "$shelters$file" "$shelters$file".dpkg-*
  done
  [ ! -d $shelters ] || find $shelters -depth -type d -empty -delete
}

# Has a maintainer script of Salt's do nothing for some actions.
skip() {
  if head -n 1 "$info/$1" 2>/dev/null | grep -Eq '^#!.*\b(ba|da)?sh\b'; then
    rewrite "$info/$1" sed -e "/$mark\$/d" -e "1a case \$1 in $2) exit 0 ;; esac $mark"
  fi
}

# Removing Salt's packages would stop and disable what are now Brine's services. Purging them would
# delete /etc/salt/minion and its kin, and some of their scripts delete the keys or all of /etc/salt.
# dpkg gives no package a say in another's purge, so this edits its record of them.
guard() {
  sheltered=
  for package in $salt_packages; do
    [ -e "$info/$package.list" ] || continue
    case $package in
    salt-api | salt-master | salt-minion | salt-proxy)
      skip "$package.prerm" remove
      skip "$package.postrm" 'remove | purge'
      ;;
    *) skip "$package.postrm" purge ;;
    esac
    # dpkg deletes only what is in the list. But it would ask about a configuration file that is not
    # there at each upgrade, so those of an installed package stay in it.
    listed=
    if is_installed "$package"; then listed=$(configuration_of "$package" | xargs); fi
    for file in $listed; do shelter "$file"; done
    sheltered="$sheltered $listed"
    rewrite "$info/$package.list" awk -v listed=" $listed " \
      '$0 !~ "^/(etc|var/cache|var/log|var/run)/salt(/|$)" || index(listed, " " $0 " ")'
  done
  unshelter "$(printf '%s\n' $sheltered)"
}

# What is left of a package that has been removed stays harmless until it is purged or installed again.
unguard() {
  guard
  unshelter ''
  for package in $salt_packages; do
    is_installed "$package" || continue
    for script in "$info/$package.prerm" "$info/$package.postrm"; do
      [ ! -e "$script" ] || rewrite "$script" sed "/$mark\$/d"
    done
  done
}

# logrotate refuses a log that two files name. A file that the operator has put there is left alone.
rotate_logs() {
  if [ "$1" = no ] || [ -e /etc/logrotate.d/salt-common ]; then
    [ "$(readlink $rotation)" != /usr/share/brine/logrotate ] || rm $rotation
  elif [ ! -e $rotation ] && [ ! -L $rotation ]; then
    mkdir -p "${rotation%/*}"
    ln -s /usr/share/brine/logrotate $rotation
  fi
}

# Has the daemons that are running become whatever is installed now, the master first.
switch_services() {
  [ -d /run/systemd/system ] || return 0
  systemctl daemon-reload || return 0
  for pattern in salt-master.service salt-api.service salt-minion.service 'salt-proxy@*.service'; do
    for unit in $(systemctl list-units --plain --no-legend --state=active "$pattern" | cut -d ' ' -f 1); do
      action=restart
      [ -e "/usr/bin/${unit%%[@.]*}" ] || action=stop
      if grep -qF "/$unit" /proc/self/cgroup; then
        echo "brine: dpkg is running inside $unit, so run: systemctl $action $unit" >&2
      elif ! deb-systemd-invoke $action "$unit"; then
        echo "brine: could not $action $unit; see: journalctl -u $unit" >&2
      fi
    done
  done
}

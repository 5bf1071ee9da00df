#!/bin/bash
# Installs what scripts/package has built over stand-ins for Salt's packages. It changes the whole
# machine, so packages.rs gives it a sandbox of its own.
#   packages.sh FOLDER STORY
set -Eeuo pipefail
trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR
[[ $(hostname) == sandbox ]]
deb=$(echo "$1"/*.deb) tarball=$(echo "$1"/*.tar.gz)
cd "$(mktemp -d)"
units=/etc/systemd/system
kept=(/etc/salt/{master,minion,minion_id,minion.d/own.conf} /etc/salt/pki/{minion/minion.pem,master/minions/web}
  /var/cache/salt/master/brine.sqlite)

# Images for containers leave out manuals, and forbid services to start.
rm -f /etc/dpkg/dpkg.cfg.d/* /usr/sbin/policy-rc.d /var/lib/man-db/auto-update
dpkg() { command dpkg --force-unsafe-io "$@"; }
not() { if "$@"; then return 1; fi; }
same() { [[ $1 == "$2" ]] || { printf 'expected: %s\nfound: %s\n' "$2" "$1" >&2 && return 1; }; }

# A service manager that only notes, for each running unit, which program it started.
fake_systemd() {
  mkdir -p /run/systemd/system /run/started
  mv /usr/bin/systemctl /run/systemctl
  install /dev/stdin /usr/bin/systemctl <<'END'
#!/bin/bash
words=()
for word; do [[ $word == -* ]] || words+=("$word"); done
unit=${words[1]:-}
case ${words[0]} in
list-units) for file in /run/started/$unit; do [[ ! -e $file ]] || echo "${file##*/} loaded active running"; done ;;
is-active) [[ -e /run/started/$unit ]] ;;
is-enabled) echo enabled ;;
preset) SYSTEMD_OFFLINE=1 /run/systemctl "$@" ;;
start | restart) readlink "/usr/bin/${unit%%[@.]*}" >"/run/started/$unit" ;;
stop) rm -f "/run/started/$unit" ;;
esac
END
}
running() { (cd /run/started && { grep -r '' . || :; } | sed 's#^./##; s#\.service##; s#/opt/saltstack/.*#salt#' | sort | xargs); }

# Salt's files and what debhelper adds to its scripts, with the purge of its older packages.
build_salt() {
  local version=$1 part root name
  for part in common master minion; do
    root=$version/$part
    mkdir -p "$root"/{DEBIAN,usr/bin,opt/saltstack/salt,etc/salt,usr/share/man/man1,usr/share/doc/salt-$part}
    printf 'Package: salt-%s\nVersion: %s\nArchitecture: all\nMaintainer: a <a@localhost>\nDescription: a\n' \
      $part "$version" >"$root/DEBIAN/control"
    name=salt-${part/common/call}
    printf '#!/bin/sh\necho Salt %s\n' "$version" | install /dev/stdin "$root/opt/saltstack/salt/$name"
    ln -s "/opt/saltstack/salt/$name" "$root/usr/bin/$name"
    echo Salt | gzip >"$root/usr/share/man/man1/$name.1.gz"
    if [[ $part == common ]]; then
      install -D -m 644 /dev/null "$root/etc/logrotate.d/salt-common"
      install -D -m 644 /dev/null "$root/usr/share/bash-completion/completions/salt-call"
      echo /etc/logrotate.d/salt-common >"$root/DEBIAN/conffiles"
      printf '#!/bin/sh -e\n[ "$1" != purge ] || rm -rf /etc/salt /var/cache/salt\n' >"$root/DEBIAN/postrm"
    else
      echo "Depends: salt-common (= $version)" >>"$root/DEBIAN/control"
      mkdir -p "$root/etc/salt/$part.d" "$root/etc/salt/pki/$part/minions_pre"
      echo "# The defaults of $version" >"$root/etc/salt/$part"
      echo "/etc/salt/$part" >"$root/DEBIAN/conffiles"
      # Both spellings of the folder are in use.
      printf '[Service]\nExecStart=/usr/bin/%s\n[Install]\nWantedBy=multi-user.target\n' "$name" |
        install -D -m 644 /dev/stdin "$root/$([[ $part == minion ]] || echo usr/)lib/systemd/system/$name.service"
      printf '#!/bin/sh\nset -e\ndeb-systemd-helper unmask %s\ndeb-systemd-helper enable %s\nsystemctl restart %s\n' \
        "$name.service"{,,} >"$root/DEBIAN/postinst"
      printf '#!/bin/sh\nset -e\n[ "$1" != remove ] || systemctl stop %s\n' "$name.service" >"$root/DEBIAN/prerm"
      cat >"$root/DEBIAN/postrm" <<END
#!/bin/sh -e
case \$1 in
remove) deb-systemd-helper mask $name.service ;;
purge)
  rm -rf /etc/salt/$part /etc/salt/$part.d /etc/salt/pki/$part /var/cache/salt/$part
  deb-systemd-helper purge $name.service
  deb-systemd-helper unmask $name.service ;;
esac
END
    fi
    chmod 755 "$root"/DEBIAN/p*
    dpkg-deb -Znone --build "$root" "$version/$part.deb"
  done
}

install_salt() {
  fake_systemd
  build_salt 3007
  dpkg -i 3007/*.deb
  for file in "${kept[@]}"; do mkdir -p "${file%/*}" && echo "# $file" >>"$file"; done
  sha256sum "${kept[@]}" >sums
}
nothing_is_lost() { sha256sum --quiet -c sums; }
is_brine() { [[ $(salt-call --versions-report) == *Brine* ]]; }
starts_at_boot() { [[ -e $units/multi-user.target.wants/$1.service && ! -L $units/$1.service ]]; }
brine_is_gone() { same "$(dpkg-divert --list brine; find /usr/bin /usr/share/man/man1 /lib/systemd/system -name '*distrib*' -name '*salt*')" ''; }
the_demo_runs() { [[ $(setpriv --reuid=nobody --clear-groups env -C / brine demo) == *'Nothing was left to change'* ]]; }
units_are_sound() { same "$(systemd-analyze verify "$1"/salt-{api,master,minion,proxy@one}.service 2>&1 | grep salt || :)" ''; }

story_there_and_back() {
  install_salt
  cat /var/lib/dpkg/info/salt-*.p* >scripts
  dpkg -i "$deb"
  is_brine
  same "$(running)" 'salt-master:brine salt-minion:brine'
  same "$(salt-call.distrib)" 'Salt 3007'
  not test -L /etc/logrotate.d/brine
  units_are_sound /lib/systemd/system

  # An upgrade of either leaves Brine in charge.
  build_salt 3008
  dpkg -i 3008/*.deb </dev/null
  dpkg -i "$deb"
  is_brine
  same "$(dpkg --verify brine)" ''
  nothing_is_lost

  dpkg --purge brine
  same "$(salt-call) $(running)" 'Salt 3008 salt-master:salt salt-minion:salt'
  starts_at_boot salt-master
  starts_at_boot salt-minion
  brine_is_gone
  nothing_is_lost
  cat /var/lib/dpkg/info/salt-*.p* | cmp - scripts
  same "$(dpkg -S /etc/salt/minion)" 'salt-minion: /etc/salt/minion'
  not test -e /var/lib/brine-conffiles
  same "$(dpkg --verify salt-common salt-master salt-minion | awk '{print $NF}' | xargs)" '/etc/salt/master /etc/salt/minion'

  # The stand-ins are as harmful as the other stories need them to be.
  dpkg --purge salt-{common,master,minion}
  not test -e /etc/salt
}

story_salt_is_purged() {
  install_salt
  dpkg -i "$deb"
  # This brings back scripts that Brine has not seen.
  build_salt 3008
  dpkg -i 3008/*.deb </dev/null
  dpkg --remove salt-master
  dpkg --purge salt-minion
  apt-get purge -qy salt-{common,master}
  not test -e /opt/saltstack
  nothing_is_lost
  test -d /etc/salt/pki/master/minions_pre
  is_brine
  same "$(running)" 'salt-master:brine salt-minion:brine'
  starts_at_boot salt-master
  starts_at_boot salt-minion
  test -e /etc/logrotate.d/brine

  # Going back from here: Salt's packages first, so that the services never stop.
  dpkg -i --force-confold 3008/*.deb </dev/null
  is_brine
  not test -L /etc/logrotate.d/brine
  dpkg --remove brine
  same "$(salt-call) $(running)" 'Salt 3008 salt-master:salt salt-minion:salt'
  nothing_is_lost
}

story_salt_was_removed_first() {
  install_salt
  dpkg --remove salt-{common,master,minion}
  not starts_at_boot salt-minion
  apt-get install -qy --purge "$deb"
  starts_at_boot salt-minion
  same "$(running)" ''
  the_demo_runs
  systemctl start salt-proxy@one.service
  dpkg --purge brine
  same "$(running)" ''
  not test -L $units/multi-user.target.wants/salt-minion.service
  brine_is_gone
  dpkg --purge salt-{common,master,minion}
  nothing_is_lost
}

story_tarball() {
  chmod 2775 /usr/local/bin
  tar -xf "$tarball" -C /usr/local --strip-components=1
  same "$(stat -c %a /usr/local/bin)" 2775
  export PATH=/usr/local/bin:$PATH
  is_brine
  the_demo_runs
  units_are_sound /usr/local/lib/systemd/system
  grep -qx ExecStart=/usr/local/bin/salt-minion /usr/local/lib/systemd/system/salt-minion.service
  zgrep -q 'accept\\-all' /usr/local/share/man/man1/salt-key.1.gz
  tar -tf "$tarball" | cut -d/ -f2- | (cd /usr/local && xargs rm)
  same "$(find /usr/local/{bin,share,lib/systemd} ! -type d \( -name '*brine*' -o -name 'salt*' \))" ''
}

"story_$2"

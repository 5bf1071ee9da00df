repo: {pkgrepo.managed: [name: 'deb copy:{{ out }}/repo ./', file: /etc/apt/sources.list.d/brine-test.list]}
line:
  pkgrepo.managed: [name: 'deb [arch=amd64] file:/brine/other one main', file: /etc/apt/sources.list.d/brine-other.list, refresh: false]
answers: {debconf.set: [name: brine-a, data: {brine-a/on: {type: boolean, value: true}, brine-a/who: {type: string, value: a b}}]}
---
pinned: {pkg.installed: [name: brine-a, version: 1.0-1]}
several: {pkg.installed: [pkgs: [brine-b: '<2', brine-c, dpkg], refresh: false]}
file: {pkg.installed: [sources: [brine-file: {{ out }}/brine-file_1.0-1.deb], refresh: false]}
nothing: {pkg.installed: [pkgs: []]}
unknown: {pkg.latest: [name: brine-none]}
fetched: {pkg.downloaded: [name: brine-d]}
line:
  pkgrepo.managed: [name: 'deb [arch=amd64] file:/brine/other one main extra', file: /etc/apt/sources.list.d/brine-other.list, refresh: false]
---
pkg-latest_version: {module.run: [pkg.latest_version: [brine-a, brine-b, refresh: false]]}
pkg-list_repo_pkgs: {module.run: [pkg.list_repo_pkgs: [brine-a]]}
pkg-list_upgrades: {module.run: [pkg.list_upgrades: [refresh: false]]}
pkg-owner: {module.run: [pkg.owner: [/etc/brine-a.conf, /none]]}
pkg-file_dict: {module.run: [pkg.file_dict: [brine-a]]}
pkg-get_selections: {module.run: [pkg.get_selections: [pattern: 'brine-*', state: install]]}
pkg-show: {module.run: [pkg.show: [brine-c, filter: description]]}
pkg-get_repo: {module.run: [pkg.get_repo: ['deb file:/brine/other one main']]}
debconf-show: {module.run: [debconf.show: [brine-a]]}
---
glob: {pkg.installed: [name: brine-a, version: '2.*', hold: true]}
epoch: {pkg.installed: [name: brine-c, version: 1.0-1, hold: true, refresh: false]}
newest: {pkg.latest: [pkgs: [brine-b, brine-c], refresh: false]}
held: {pkg.held: [name: brine-file]}
again: {pkg.installed: [name: brine-b, reinstall: true, refresh: false]}
---
released: {pkg.unheld: [pkgs: [brine-a, brine-file]]}
loose: {pkg.installed: [name: brine-c, hold: false]}
older: {pkg.installed: [name: brine-b, version: 1.0-1, refresh: false]}
spared: {pkg.removed: [name: brine-a, version: 1.0-1]}
---
everything: pkg.uptodate
removed: {pkg.removed: [pkgs: [brine-c, brine-none]]}
---
purged: {pkg.purged: [pkgs: [brine-a, brine-b, brine-c, brine-file]]}
no-line: {pkgrepo.absent: [name: 'deb [arch=amd64] file:/brine/other one main extra']}
no-repo: {pkgrepo.absent: [name: 'deb copy:{{ out }}/repo ./']}

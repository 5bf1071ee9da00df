repo: {pkgrepo.managed: [name: 'deb copy:{{ out }}/repo ./', file: /etc/apt/sources.list.d/brine-test.list]}
paragraph:
  pkgrepo.managed: [name: 'deb [arch=amd64] file:/brine/other one main', file: /etc/apt/sources.list.d/brine-other.sources, refresh: false]
answers: {debconf.set: [name: brine-a, data: {brine-a/on: {type: boolean, value: true}, brine-a/who: {type: string, value: a b}}]}
choice: {alternatives.install: [name: brine-tool, link: /usr/bin/brine-tool, path: {{ out }}/high, priority: 20]}
other-choice: {alternatives.install: [name: brine-tool, link: /usr/bin/brine-tool, path: {{ out }}/low, priority: 10]}
---
pinned: {pkg.installed: [name: brine-a, version: 1.0-1]}
several: {pkg.installed: [pkgs: [brine-b: '<2', brine-c, dpkg], refresh: false]}
file: {pkg.installed: [sources: [brine-file: {{ out }}/brine-file_1.0-1.deb], refresh: false]}
nothing: {pkg.installed: [pkgs: []]}
unknown: {pkg.latest: [name: brine-none]}
fetched: {pkg.downloaded: [name: brine-d]}
paragraph:
  pkgrepo.managed: [name: 'deb [arch=amd64] file:/brine/other one main extra', file: /etc/apt/sources.list.d/brine-other.sources, refresh: false]
picked: {alternatives.set: [name: brine-tool, path: {{ out }}/low]}
no-choice: {alternatives.set: [name: brine-tool, path: /none]}
---
glob: {pkg.installed: [name: brine-a, version: '2.*', hold: true]}
epoch: {pkg.installed: [name: brine-c, version: 1.0-1, hold: true, refresh: false]}
newest: {pkg.latest: [pkgs: [brine-b, brine-c], refresh: false]}
held: {pkg.held: [name: brine-file]}
again: {pkg.installed: [name: brine-b, reinstall: true, refresh: false]}
automatic: {alternatives.auto: [name: brine-tool]}
---
released: {pkg.unheld: [pkgs: [brine-a, brine-file]]}
loose: {pkg.installed: [name: brine-c, hold: false]}
older: {pkg.installed: [name: brine-b, version: 1.0-1, refresh: false]}
spared: {pkg.removed: [name: brine-a, version: 1.0-1]}
dropped: {alternatives.remove: [name: brine-tool, path: {{ out }}/high]}
---
everything: pkg.uptodate
removed: {pkg.removed: [pkgs: [brine-c, brine-none]]}
---
purged: {pkg.purged: [pkgs: [brine-a, brine-b, brine-c, brine-file]]}
no-paragraph: {pkgrepo.absent: [name: 'deb [arch=amd64] file:/brine/other one main extra']}
no-repo: {pkgrepo.absent: [name: 'deb copy:{{ out }}/repo ./']}
last-choice: {alternatives.remove: [name: brine-tool, path: {{ out }}/low]}

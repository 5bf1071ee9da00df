{% set repo = "name: 'deb [trusted=yes] copy:" ~ out ~ "/repo ./', file: /etc/apt/sources.list.d/brine-test.list" %}
trusted: {pkgrepo.managed: [{{ repo }}]}
trusted-again: {pkgrepo.managed: [{{ repo }}]}
bad-key:
  pkgrepo.managed: [name: 'deb file:/x ./', file: /etc/apt/sources.list.d/brine-test.list, clean_file: true, key_url: 'salt://none']
keyed:
  pkgrepo.managed:
    - name: deb [signed-by={{ out }}/keys/own.asc] file:/x ./
    - file: {{ out }}/keyed.list
    - aptkey: false
    - key_text: '-----BEGIN PGP PUBLIC KEY BLOCK-----'
    - refresh: false
range: {pkg.installed: [pkgs: [brine-a: '>1.0-1,<3'], refresh: true]}
brine-a: {pkg.removed: [pkgs: []]}
old: {pkg.installed: [pkgs: [brine-b: 1.0-1]]}
only-these: {pkg.uptodate: [pkgs: [brine-b]]}
broken: {pkg.installed: [name: brine-none]}
by-hand: {cmd.run: [name: dpkg --purge brine-b]}
by-hand-seen: {pkg.installed: [name: brine-b]}
woken: {pkg.installed: [name: brine-b, watch: [by-hand]]}
together: {pkg.latest: [name: brine-c, aggregate: true]}
later: {pkg.latest: [name: brine-d, aggregate: true]}
tidy: {pkg.purged: [pkgs: [brine-a, brine-b, brine-c, brine-d]]}
no-repo: {pkgrepo.absent: [name: 'deb copy:{{ out }}/repo ./']}

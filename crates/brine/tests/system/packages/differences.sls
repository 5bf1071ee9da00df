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
{% set paragraph = "file: /etc/apt/sources.list.d/brine-other.sources, refresh: false" %}
paragraph: {pkgrepo.managed: [name: 'deb file:/brine/other one main', suites: [one, two], {{ paragraph }}]}
paragraph-again: {pkgrepo.managed: [name: 'deb file:/brine/other two main', {{ paragraph }}]}
one-suite: {pkgrepo.absent: [name: 'deb file:/brine/other one main']}
left: {cmd.run: [name: cat /etc/apt/sources.list.d/brine-other.sources]}
no-paragraph: {pkgrepo.absent: [name: 'deb file:/brine/other two main']}
make-key:
  cmd.run:
    - name: >-
        mkdir -m 700 gpg && export GNUPGHOME=$PWD/gpg && gpg --batch --passphrase '' --quick-gen-key brine-test ed25519 &&
        gpg --armor --export >key.asc && gpgconf --kill all
    - cwd: {{ out }}
binary-key:
  pkgrepo.managed:
    [name: 'deb [signed-by={{ out }}/ring/own.gpg] file:/y ./', file: {{ out }}/keyed.list, aptkey: false, key_url: {{ out }}/key.asc, refresh: false]
keys: {module.run: [pkg.get_repo_keys: [aptkey: false, keydir: {{ out }}/ring]]}
info: {module.run: [pkg.info_installed: [dpkg]]}

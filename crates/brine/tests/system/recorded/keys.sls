{% set key = 'AAAAC3NzaC1lZDI1NTE5AAAAIBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBB' %}
{% set edited = 'user: brine-keys, config: ' ~ out ~ '/edited' %}
{% set pinned = 'user: brine-keys, enc: ssh-ed25519, hash_known_hosts: False, key: ' ~ key %}
bare: {ssh_auth.present: [name: CCCC, user: brine-keys, enc: ed25519, options: [no-pty, 'from="a"']]}
line: {ssh_auth.present: [name: 'command="a b" ssh-rsa DDDD my laptop', user: brine-keys, config: '%h/.ssh/%u']}
update: {ssh_auth.present: [name: AAAA, comment: new, {{ edited }}]}
source: {ssh_auth.present: [source: 'salt://more.pub', {{ edited }}]}
empty: {ssh_auth.present: [source: 'salt://empty.pub', {{ edited }}]}
invalid: {ssh_auth.present: [name: not-base64, {{ edited }}]}
nobody: {ssh_auth.present: [name: AAAA, user: brine-none]}
absent: {ssh_auth.absent: [name: ssh-rsa BBBB, {{ edited }}]}
revoked: {ssh_auth.absent: [source: 'salt://revoked.pub', {{ edited }}]}
whole: {ssh_auth.manage: [user: brine-keys, config: {{ out }}/whole, ssh_keys: [ssh-rsa AAAA kept, CCCC]]}
new_host: {ssh_known_hosts.present: [name: new.test, port: 2222, {{ pinned }}]}
stale: {ssh_known_hosts.present: [name: stale.test, config: {{ out }}/hosts, {{ pinned }}]}
gone: {ssh_known_hosts.absent: [name: gone.test, user: brine-keys, config: {{ out }}/hosts]}
relative: {ssh_known_hosts.absent: [name: gone.test, config: hosts]}
auth_keys: {module.run: [ssh.auth_keys: [user: brine-keys, fingerprint_hash_type: md5]]}
check_key_file: {module.run: [ssh.check_key_file: [user: brine-keys, source: 'salt://more.pub']]}
get_known_host_entries: {module.run: [ssh.get_known_host_entries: [user: brine-keys, hostname: new.test, port: 2222]]}
check_known_host: {module.run: [ssh.check_known_host: [user: brine-none, hostname: new.test]]}
user_keys: {module.run: [ssh.user_keys: [user: brine-keys, pubfile: authorized_keys]]}

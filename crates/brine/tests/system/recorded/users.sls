team: {group.present: [name: brine-team, gid: 47001, addusers: [games]]}
crew: {group.present: [name: brine-crew, gid: 47006, addusers: [games, bin], delusers: [sys]]}
idle: {group.present: [name: brine-idle, members: []]}
taken: {group.present: [name: brine-other, gid: 47001]}
conflict: {group.present: [name: brine-team, members: [bin], addusers: [bin]]}
spare: {group.absent: [name: brine-spare]}
ada:
  user.present:
    - name: brine-ada
    - uid: 47010
    - gid: brine-team
    - groups: [brine-team, brine-crew]
    - optional_groups: [brine-left, brine-none]
    - home: /home/brine-ada
    - shell: /bin/bash
    - fullname: Ada Lövelace
    - workphone: 5550100
    - password: a secret
    - hash_password: True
    - date: 200
    - maxdays: 90
    - expire: 30000
old:
  user.present:
    - name: brine-old
    - uid: 47013
    - allow_uid_change: True
    - groups: [brine-crew]
    - home: /home/brine-moved
    - persist_home: True
    - shell: /bin/bash
    - roomnumber: ''
    - other: a,b
    - password: $1$salt$hash
    - date: 300
    - warndays: 3
locked: {user.present: [name: brine-bob, password_lock: True, groups: [brine-team], remove_groups: False]}
forbidden: {user.present: [name: daemon, uid: 47020, gid: 47004, createhome: False]}
comma: {user.present: [name: brine-bad, fullname: "a,b"]}
no_group: {user.present: [name: brine-bad, groups: [brine-none]]}
gone: {user.absent: [name: brine-gone, purge: True]}
primary_group: {module.run: [user.primary_group: [name: brine-ada]]}
gen_password: {module.run: [shadow.gen_password: [password: word, crypt_salt: pepper, algorithm: sha256]]}
info: {module.run: [shadow.info: [name: brine-none]]}
set_inactdays: {module.run: [shadow.set_inactdays: [name: brine-ada, inactdays: 4]]}
chhomephone: {module.run: [user.chhomephone: [name: brine-ada, homephone: 7]]}
deluser: {module.run: [group.deluser: [name: brine-team, username: bin]]}

vm.swappiness: {sysctl.present: [value: 20]}
net.ipv4.ip_forward: {sysctl.present: [value: 1, config: {{ out }}/new.conf]}
net.ipv4.range: {sysctl.present: [value: 1 2]}
vm.nothing: {sysctl.present: [value: 1]}
new: {kmod.present: [persist: True]}
old: {kmod.absent: [persist: True]}
unknown: {kmod.present: []}
Europe/Oslo: {timezone.system: []}
generate: {locale.present: [name: en_US ISO-8859-1]}
default: {locale.system: [name: en_US]}
variables: {environ.setenv: [value: {BRINE_A: a, BRINE_B: False}]}
again: {environ.setenv: [name: BRINE_A, value: a]}
unset: {environ.setenv: [name: BRINE_B, value: False, false_unsets: True]}
number: {environ.setenv: [value: 1]}
seen: {test.nop: [onlyif: 'test "$BRINE_A${BRINE_B-none}" = anone']}
role: {grains.present: [value: web]}
app|port: {grains.present: [value: 80, delimiter: '\|']}
refused: {grains.present: [name: role, value: [a]]}
exists: {grains.exists: [name: 'app:port']}
tags: {grains.list_present: [value: [a, b]]}
appended: {grains.append: [name: tags, value: d]}
kinds: {grains.present: [value: b]}
converted: {grains.append: [name: kinds, value: e, convert: True]}
more kinds: {grains.list_present: [name: kinds, value: [b, c]]}
same tag: {grains.list_present: [name: tags, value: a]}
fewer tags: {grains.list_absent: [name: tags, value: [d, e]]}
not a list: {grains.append: [name: role, value: d]}
made: {grains.present: [name: brief, value: 1]}
emptied: {grains.absent: [name: brief]}
deleted: {grains.absent: [name: brief, destructive: True]}

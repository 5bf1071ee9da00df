set: {ini.options_present: [name: {{ out }}/set.ini, sections: {top: 2, a: {x: 1, y: new, v: True}, c: {n: 1}}]}
strict: {ini.options_present: [name: {{ out }}/strict.ini, strict: True, sections: {top: 1, a: {x: 2}}]}
tight: {ini.options_present: [name: {{ out }}/tight.ini, no_spaces: True, sections: {b: {w: 5}}]}
colon: {ini.options_present: [name: {{ out }}/colon.ini, separator: ':', sections: {a: {x: 2}}]}
new: {ini.options_present: [name: {{ out }}/new.ini, sections: {a: {x: 1}}]}
options: {ini.options_absent: [name: {{ out }}/options.ini, sections: {a: [x, none], b: [w]}]}
sections: {ini.sections_absent: [name: {{ out }}/sections.ini, sections: [a, none]]}

known: {host.present: [name: a, ip: 10.0.0.1]}
added: {host.present: [name: h, ip: 10.0.0.2, comment: second]}
moved: {host.present: [name: g, ip: [10.0.0.5], clean: True]}
twice: {host.present: [name: b, ip: 'fd00::1']}
gone: {host.absent: [name: k, ip: 10.0.0.6]}
only: {host.only: [name: 10.0.0.3, hostnames: [i, j]]}

kept: {alias.present: [name: postmaster, target: root]}
changed: {alias.present: [name: web, target: [b, c]]}
made: {alias.present: [name: new, target: me@example.com]}
dropped: {alias.absent: [name: old]}

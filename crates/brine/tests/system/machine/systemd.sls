web: {service.running: [enable: 'true', unmask: True]}
idle: {service.dead: [enable: True]}
stale: {service.dead: [enable: False]}
daemon: {service.running: [enable: True]}
nickname: {service.running: [enable: True]}
broken: {service.running: []}
hidden: {service.running: [unmask: True]}
gone: {service.enabled: []}
gone too: {service.running: [name: gone]}
gone still: {service.dead: [name: gone]}
other: {service.masked: []}
brief: {service.masked: [runtime: True]}
locked: {service.unmasked: []}
late unit: {file.copy: [name: /etc/systemd/system/late.service, source: {{ out }}/late.service]}
late: {service.running: []}
edit: {file.append: [name: /etc/systemd/system/edited.service, text: "[Service]\nEnvironment=WORD=new"]}
edited: {service.running: [watch: [file: edit]]}
change: {test.succeed_with_changes: []}
restart: {service.running: [name: web, full_restart: True, watch: [test: change]]}
reload: {service.running: [name: web.service, reload: True, no_block: True, watch: [test: change]]}
unwatchable: {service.enabled: [name: web, watch: [test: change]]}
{% for function, arguments in [
  ('status', ['daemon']), ('status', ['we?']), ('enabled', ['nickname']), ('available', ['gone']), ('masked', ['other']),
] %}
{{ function }} {{ arguments[0] }}: {test.show_notification: [text: {{ salt['service.' ~ function](*arguments) | tojson | tojson }}]}
{% endfor %}

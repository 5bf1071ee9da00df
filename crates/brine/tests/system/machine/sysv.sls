web: {service.running: [enable: True, init_delay: 0.1]}
idle: {service.enabled: []}
stale: {service.dead: [enable: False]}
broken: {service.running: []}
gone: {service.running: []}
gone too: {service.dead: [name: gone]}
gone still: {service.disabled: [name: gone]}
slip: {service.running: [name: web, enabled: True]}
mask: {service.masked: [name: web]}
change: {test.succeed_with_changes: []}
restart: {service.running: [name: web, watch: [test: change]]}
reload: {service.running: [name: web, reload: True, watch: [test: change]]}
force: {service.running: [name: web, reload: True, force: True, watch: [test: change]]}
stop: {service.dead: [name: idle, watch: [test: change]]}

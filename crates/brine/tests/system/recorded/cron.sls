{% set user = 'user: brine-cron' %}
new: {cron.present: [name: ' report  now ', minute: '*/5', dayweek: MON, comment: "two\nlines", {{ user }}]}
backup: {cron.present: [name: backup --new, identifier: backup, minute: random, hour: 3, {{ user }}]}
unnamed: {cron.present: [minute: 3, hour: 3, {{ user }}]}
boot: {cron.present: [special: '@reboot', commented: True, {{ user }}]}
stale: {cron.absent: [{{ user }}]}
MAILTO: {cron.env_present: [value: ops, {{ user }}]}
SHELL: {cron.env_present: [value: /bin/bash, {{ user }}]}
OLD: {cron.env_absent: [{{ user }}]}
whole: {cron.file: [name: 'salt://tab', user: brine-tab, template: jinja, context: {what: after}]}
raw_cron: {module.run: [cron.raw_cron: [{{ user }}]]}
list_tab: {module.run: [cron.list_tab: [{{ user }}]]}
get_entry: {module.run: [cron.get_entry: [identifier: backup, {{ user }}]]}
rm_job: {module.run: [cron.rm_job: [cmd: unnamed, identifier: unnamed, minute: 9, {{ user }}]]}

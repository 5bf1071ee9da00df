release:
  file.managed:
    - name: {{ salt['config.get']('app:root', '/srv/app') }}/release
    - contents_pillar: release
    - makedirs: True

restart:
  cmd.run:
    - name: {{ salt['config.get']('app:restart', 'systemctl restart app') | json }}
    - onchanges:
        - file: release

check:
  cmd.run:
    - name: {{ salt['config.get']('app:check', 'systemctl is-active app') | json }}
    - require:
        - cmd: restart

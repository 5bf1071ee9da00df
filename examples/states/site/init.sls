{%- from tpldir ~ '/map.jinja' import site with context %}

site-home:
  file.directory:
    - name: {{ site.home }}
    - makedirs: True

site-config:
  file.managed:
    - name: {{ site.home }}/site.conf
    - source: salt://site/files/site.conf.jinja
    - template: jinja
    - mode: '0600'
    - context:
        site: {{ site | json }}
    - require:
      - file: site-home

site-reload:
  cmd.run:
    - name: echo reloaded on port {{ site.port }}
    - onchanges:
      - file: site-config

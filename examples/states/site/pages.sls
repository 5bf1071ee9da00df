{%- from 'site/map.jinja' import site with context %}

include:
  - site

{% for page, title in pillar.site.pages.items() %}
page-{{ page }}:
  file.managed:
    - name: {{ site.home }}/{{ page }}.html
    - contents: <h1>{{ title }}</h1>
    - parallel: True
    - require:
      - file: site-home
{% endfor %}

{% set states = out ~ '/../states' %}
{% macro state(id, source, arguments='') %}
{{ id }}: {archive.extracted: [name: {{ out }}/{{ id }}, source: "{{ source if ':' in source else states ~ '/' ~ source }}", {{ arguments }}]}
{% endmacro %}
{{ state('gz', 'app.tar.gz', 'source_hash: ' ~ states ~ '/sums, source_hash_update: True') }}
{{ state('bz2', 'app.tar.bz2', 'trim_output: 2') }}
{{ state('xz', 'salt://app.tar.xz', 'keep_source: False') }}
{{ state('stripped', 'app.tar.gz', 'options: "z --strip-components=1", enforce_toplevel: False') }}
{{ state('dot', 'dot.tar') }}
{{ state('bomb', 'bomb.tar') }}
{{ state('cleaned', 'app.tar.gz', 'clean: True') }}
{{ state('emptied', 'app.tar.gz', 'clean_parent: True') }}
{{ state('misfit', 'app.tar.gz') }}
{{ state('zip', 'app.zip') }}
{{ state('locked', 'locked.zip') }}
{{ state('unlocked', 'locked.zip', 'password: secret') }}
{{ state('skipped', 'app.zip', 'if_missing: ' ~ out) }}
{{ state('file', 'app.zip') }}
{{ state('unknown', 'loose') }}
{{ state('absent', 'none.tar') }}
{{ state('unhashed', 'http://127.0.0.1:1/app.tgz') }}
{{ state('stranger', 'app.zip', 'user: no-such-user') }}
lists:
  test.configurable_test_state:
    - changes: False
    - comment: {{ [
        salt['archive.list'](states ~ '/app.zip', verbose=True),
        salt['archive.list']('salt://bomb.tar', verbose=True),
        salt['archive.list'](states ~ '/app.tar.xz', strip_components=1),
        salt['archive.is_encrypted'](states ~ '/locked.zip'),
      ] | json | yaml_dquote }}

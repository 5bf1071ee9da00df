{# The beacon also tells of the end of its watch, which is no release. #}
{% if data['change'] in ['IN_CLOSE_WRITE', 'IN_MOVED_TO'] %}
deploy:
  runner.state.orchestrate:
    - args:
        - mods: orch.deploy
        - pillar:
            release: {{ data['path'].split('/')[-1] | json }}
{% endif %}

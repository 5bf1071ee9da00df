roll-out:
  salt.state:
    - tgt: web*
    - sls: app
    - batch: 1
    - failhard: True
    - pillar:
        release: {{ pillar['release'] | json }}

inner:
  salt.function:
    - name: test.echo
    - tgt: web1
    - arg: [{{ pillar.word }}]

app:
  test.succeed_with_changes:
    - name: version {{ pillar.get('version') }}

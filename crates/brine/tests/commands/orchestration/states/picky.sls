picky: test.{{ 'fail' if grains.id == 'db1' else 'succeed' }}_without_changes

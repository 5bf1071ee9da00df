role: {{ grains.get('role') }}

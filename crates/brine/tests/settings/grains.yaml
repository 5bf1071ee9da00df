site: {name: oslo, racks: [4, 5]}
roles: [web, db]
shared: {b: grain, list: [2]}
mode: 0644
twice: first
twice: second
os_family: File

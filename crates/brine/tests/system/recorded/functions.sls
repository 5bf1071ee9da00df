{% set a, work = out ~ '/tree/a.txt', out ~ '/work' %}
{% set calls = [
  ['cmd.run', 'echo a | cat'], ['cmd.shell', 'echo a | cat'], ['cmd.run', ['echo', 'a  b', 1]],
  ['cmd.run_stdout', 'sh -c "echo a; echo b >&2"'], ['cmd.run_stderr', 'sh -c "echo a; echo b >&2"'],
  ['cmd.retcode', 'sh -c "exit 4"'], ['cmd.exec_code', 'sh', 'echo code'],
  ['cmd.has_exec', 'sh'], ['cmd.which', 'no-such-program'], ['cmd.which_bin', ['no-such-program', '/bin/sh']],
  ['file.basename', '/a/b/'], ['file.dirname', '/a//b'], ['file.join', '/a', 'b/', 'c'], ['file.join', 'a', '/b', ''],
  ['file.normpath', '/a/./b/../c/'], ['file.file_exists', a], ['file.file_exists', out], ['file.directory_exists', out],
  ['file.is_link', out ~ '/tree/link'], ['file.readlink', out ~ '/tree/link'], ['file.readlink', out ~ '/tree/link', True],
  ['file.readdir', out ~ '/tree/sub/empty'], ['file.access', a, 'r'], ['file.access', a, 'x'], ['file.is_hardlink', a],
  ['file.path_exists_glob', out ~ '/*/*.txt'], ['file.diskusage', out ~ '/tree'], ['file.get_mode', a], ['file.read', a],
  ['file.get_hash', a], ['file.get_sum', a, 'md5'], ['file.get_sum', work ~ '/none'], ['file.check_hash', a, 'md5:0'],
  ['file.search', a, '^  b'], ['file.search', a, 'ALPHA', ['IGNORECASE']], ['file.search', a, 'gamma'],
  ['file.contains', a, ' beta '], ['file.contains_regex', a, 'alpha$'], ['file.contains_regex', a, '^beta', ' '],
  ['file.contains_glob', a, '*bet?*'], ['file.get_diff', a, out ~ '/tree/sub/B.log'],
  ['file.user_to_uid', 'root'], ['file.user_to_uid', 'no-such-user'], ['file.uid_to_user', 0], ['file.gid_to_group', 54321],
  ['file.remove', work], ['file.makedirs', work ~ '/a/b/file'], ['file.makedirs', work ~ '/a/'], ['file.mkdir', work ~ '/c', None, None, 750],
  ['file.write', work ~ '/f', 'one', 2], ['file.append', work ~ '/f', 'three'], ['file.prepend', work ~ '/f', 'zero'],
  ['file.set_mode', work ~ '/f', 640], ['file.set_mode', work ~ '/f', 'rw'], ['file.chown', work ~ '/f', 'no-such-user', 'no-such-group'],
  ['file.copy', work ~ '/f', work ~ '/g'], ['file.truncate', work ~ '/g', 4], ['file.rename', work ~ '/g', work ~ '/h'],
  ['file.move', work ~ '/h', work ~ '/c'], ['file.copy', work ~ '/c', work ~ '/d', True, True], ['file.touch', work ~ '/t', 5, 6],
  ['file.symlink', 'f', work ~ '/l'], ['file.link', work ~ '/t', work ~ '/u'], ['file.rmdir', work ~ '/c'], ['file.rmdir', work ~ '/a', True, True],
  ['user.info', 'no-such-user'], ['group.info', 'no-such-group'], ['user.primary_group', 'root'], ['status.time', '%%Y %Q%z'],
] %}
{% set searches = [
  {}, {'type': 'f', 'print': 'name'}, {'mindepth': 1, 'maxdepth': 1, 'print': 'name,type'}, {'iname': '*.LOG', 'print': 'size mode md5'},
  {'regex': '[aB]', 'size': '+2'}, {'type': 'd', 'mtime': '-1d'}, {'type': 'x'}, {'colour': 'red'},
] %}
{% for call in calls %}
call {{ loop.index }}: {test.show_notification: [name: {{ call[0] }}, text: {{ salt[call[0]](*call[1:]) | json | json }}]}
{% endfor %}
{% for search in searches %}
find {{ loop.index }}: {test.show_notification: [text: {{ salt['file.find'](out ~ '/tree', **search) | json | json }}]}
{% endfor %}

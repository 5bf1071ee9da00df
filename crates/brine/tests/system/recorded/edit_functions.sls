{% set f, ini = out ~ '/f', out ~ '/ini' %}
{% for call, keywords in [
  (['file.write', f, 'a=1', '  b=/x', '#c=3', 'd=4'], {}),
  (['file.replace', f, 'a=1', 'a=2'], {'dry_run': True}), (['file.replace', f, 'a=1', 'a=2'], {'show_changes': False}),
  (['file.replace', f, 'a=2', ''], {'search_only': True}), (['file.replace', f, 'none', ''], {}),
  (['file.replace', f ~ 'x', 'a', 'b'], {'ignore_if_missing': True}),
  (['file.line', f, 'top'], {'mode': 'insert', 'location': 'start'}),
  (['file.line', f, 'mid'], {'mode': 'insert', 'after': 'top', 'before': 'b='}),
  (['file.line', f, 'last'], {'mode': 'insert', 'location': 'end'}), (['file.line', f, 'last'], {'mode': 'delete'}),
  (['file.line', f, 'none'], {'mode': 'replace'}), (['file.line', f ~ 'x', 'a'], {'mode': 'delete', 'quiet': True}),
  (['file.blockreplace', f, '<', '>', 'in', True], {}), (['file.blockreplace', f, '<', '>', 'in'], {'show_changes': False}),
  (['file.comment', f, '^d='], {}), (['file.uncomment', f, '[cd]='], {}), (['file.comment_line', f, 'none'], {}),
  (['file.sed', f, '/x', '/y'], {'limit': 'b='}), (['file.sed', f ~ 'x', 'a', 'b'], {}),
  (['file.sed_contains', f, '/y'], {}), (['file.sed_contains', f, '/y', 'a='], {}),
  (['file.psed', f, '^(C)=3', '\\1=9'], {'flags': 'gIM'}), (['file.grep', f, 'A=', '-i', '-n'], {}), (['file.read', f], {}),
  (['file.write', ini, 'top = 1', '[a]', 'x=1', '[b]', 'y = 2'], {}),
  (['ini.set_option', ini, {'a': {'x': 2}, 'c': {'z': 3}, 'top': 1}], {}), (['ini.get_ini', ini], {}),
  (['ini.get_option', ini, 'a', 'x'], {}), (['ini.get_option', ini, None, 'top'], {}), (['ini.get_option', ini, 'q', 'x'], {}),
  (['ini.get_section', ini, 'b'], {}), (['ini.get_section', ini, 'q'], {}), (['ini.remove_option', ini, 'a', 'x'], {}),
  (['ini.remove_option', ini, None, 'top'], {}), (['ini.remove_section', ini, 'b'], {}), (['ini.remove_section', ini, 'q'], {}),
  (['hosts.list_hosts'], {}), (['hosts.get_ip', 'c'], {}), (['hosts.get_ip', 'q'], {}), (['hosts.get_alias', '10.0.0.1'], {}),
  (['hosts.has_pair', '10.0.0.1', ['a', 'c']], {}), (['hosts.add_host', '10.0.0.2', 'd'], {}),
  (['hosts.set_comment', '10.0.0.2', 'note'], {}), (['hosts.set_comment', '10.0.0.9', 'note'], {}),
  (['hosts.set_host', '10.0.0.3', 'e f', 'why'], {}), (['hosts.rm_host', '10.0.0.1', 'a'], {}),
  (['aliases.set_target', 'web', ['a', 'b']], {}), (['aliases.has_target', 'web', 'a, b'], {}),
  (['aliases.get_target', 'q'], {}), (['aliases.rm_alias', 'postmaster'], {}), (['aliases.list_aliases'], {}),
] %}
{% set answer = salt[call[0]](*call[1:], **keywords) %}
{% if answer is mapping and 'pid' in answer %}{% do answer.pop('pid') %}{% endif %}
call {{ loop.index }}: {test.show_notification: [name: {{ call[0] }}, text: {{ answer | json | json }}]}
{% endfor %}

{% macro directory(id, arguments='') %}
{{ id }}: {file.directory: [name: {{ out }}/{{ id }}, {{ arguments }}]}
{% endmacro %}
{{ directory('new') }}
{{ directory('slash/', 'mode: 2750') }}
{{ directory('a/b/c', 'dir_mode: 711, makedirs: True') }}
{{ directory('no_parent/folder') }}
{{ directory('right', 'mode: 755') }}
{{ directory('wrong_mode', 'mode: 700') }}
{{ directory('modes', 'dir_mode: 750, file_mode: 640, recurse: [mode]') }}
{{ directory('files_only', 'mode: 700, recurse: [mode, ignore_dirs]') }}
{{ directory('shallow', 'mode: 700, recurse: [mode], max_depth: 1') }}
{{ directory('quiet', 'mode: 700, recurse: [mode, silent]') }}
{{ directory('children', 'mode: 700, recurse: [mode], children_only: True') }}
{{ directory('bad_recurse', 'recurse: [colour]') }}
{{ directory('bad_depth', 'clean: True, max_depth: 1') }}
{{ directory('allowed', 'mode: 700') }}
{{ directory('forbidden', 'allow_symlink: False') }}
{{ directory('blocked') }}
{{ directory('forced', 'force: True') }}
{{ directory('moved', 'backupname: ' ~ out ~ '/moved.old') }}
{{ directory('taken', 'backupname: ' ~ out ~ '/taken.old') }}
{{ directory('stranger', 'user: no-such-user') }}
wanted: {file.exists: [name: {{ out }}/tidy/wanted]}
deep: {file.exists: [name: {{ out }}/tidy/sub/deeper/wanted, require_in: [file: tidy]]}
{{ directory('tidy/whole') }}
{{ directory('tidy', 'clean: True, exclude_pat: "*.conf", require: [file: wanted, file: tidy/whole]') }}

{% macro state(function, id, arguments='') %}
{{ function }} {{ id }}: {file.{{ function }}: [name: {{ out }}/{{ id }}, {{ arguments }}]}
{% endmacro %}
{{ state('symlink', 'new', 'target: /there') }}
{{ state('symlink', 'right', 'target: there') }}
{{ state('symlink', 'wrong', 'target: there') }}
{{ state('symlink', 'deep/link', 'target: there, makedirs: True, mode: 750') }}
{{ state('symlink', 'no_parent/link', 'target: there') }}
{{ state('symlink', 'blocked', 'target: there') }}
{{ state('symlink', 'forced', 'target: there, force: True') }}
{{ state('symlink', 'stranger', 'target: there, user: no-such-user, group: no-such-group') }}
{{ state('absent', 'file') }}
{{ state('absent', 'folder') }}
{{ state('absent', 'folder_link') }}
{{ state('absent', 'broken') }}
{{ state('absent', 'never') }}
relative: file.absent
{{ state('exists', 'kept') }}
{{ state('exists', 'never') }}
{{ state('missing', 'kept') }}
{{ state('missing', 'never') }}
{{ state('touch', 'a/touched', 'makedirs: True, mtime: 1000') }}
{{ state('touch', 'no_parent/touched') }}
{{ state('append', 'grows', 'text: ["b = c", "e\\nf", 1]') }}
{{ state('append', 'exact', 'text: a b, ignore_whitespace: False') }}
{{ state('append', 'b/appended', 'text: first, makedirs: True') }}
{{ state('append', 'no_parent/appended', 'text: first') }}
{{ state('append', 'rendered', 'sources: ["salt://part"], context: {where: afar}') }}

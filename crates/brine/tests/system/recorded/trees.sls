{% macro state(function, id, arguments='') %}
{{ function }} {{ id }}: {file.{{ function }}: [name: {{ out }}/{{ id }}, {{ arguments }}]}
{% endmacro %}
{{ state('recurse', 'new', 'source: "salt://tree", template: jinja, context: {word: w}, dir_mode: 750, file_mode: keep') }}
{{ state('recurse', 'linked', 'source: "salt://tree/", keep_symlinks: True, include_empty: True, file_mode: 640') }}
{{ state('recurse', 'edited', 'source: ["salt://none", "salt://tree"], exclude_pat: link, file_mode: 644') }}
{{ state('recurse', 'cleaned', 'source: "salt://tree", clean: True, exclude_pat: "*.keep"') }}
{{ state('recurse', 'narrow', 'source: "salt://tree", include_pat: "E@txt$"') }}
{{ state('recurse', 'shallow', 'source: ["salt://more", "salt://tree"], merge: True, maxdepth: 0') }}
{{ state('recurse', 'blocker', 'source: "salt://tree"') }}
{{ state('recurse', 'no_source', 'source: "salt://none"') }}
{{ state('recurse', 'local', 'source: /etc') }}
{{ state('copy', 'copied', 'source: ' ~ out ~ '/from/file') }}
{{ state('copy', 'deep/copied', 'source: ' ~ out ~ '/from/file, makedirs: True, mode: 600') }}
{{ state('copy', 'no_parent/copied', 'source: ' ~ out ~ '/from/file') }}
{{ state('copy', 'taken', 'source: ' ~ out ~ '/from/file') }}
{{ state('copy', 'forced', 'source: ' ~ out ~ '/from/file, force: True') }}
{{ state('copy', 'into', 'source: ' ~ out ~ '/from, subdir: True') }}
{{ state('copy', 'nothing', 'source: ' ~ out ~ '/none') }}
{{ state('rename', 'far/moved', 'source: ' ~ out ~ '/moving, makedirs: True') }}
{{ state('rename', 'kept', 'source: ' ~ out ~ '/moving2') }}
{{ state('hardlink', 'hard/link', 'target: ' ~ out ~ '/kept, makedirs: True, dir_mode: 700') }}
{{ state('hardlink', 'taken', 'target: ' ~ out ~ '/kept') }}
{{ state('hardlink', 'plain', 'target: ' ~ out ~ '/kept, force: True') }}
{{ state('hardlink', 'other2', 'target: ' ~ out ~ '/kept') }}
{{ state('hardlink', 'nowhere', 'target: ' ~ out ~ '/none') }}
{{ state('hardlink', 'relative', 'target: kept, user: no-such-user') }}
{{ state('tidied', 'tidy', 'age: 30, size: 1MB, time_comparison: mtime, matches: [".*log"], exclude: [keep]') }}
{{ state('pruned', 'hollow', 'recurse: True') }}
{{ state('pruned', 'single') }}
{{ state('pruned', 'full') }}
{{ state('retention_schedule', 'backups', 'strptime_format: "b-%Y-%m-%dT%H", retain: {most_recent: 1, first_of_day: 2, first_of_month: all}') }}
{{ state('mknod', 'taken', 'ntype: p') }}
{{ state('mknod', 'odd', 'ntype: x') }}
{{ state('cached', 'kept') }}
{{ state('cached', 'none') }}
{{ state('not_cached', 'kept') }}
salt://cached: file.cached
salt://never: file.not_cached

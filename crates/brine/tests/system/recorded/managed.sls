{% macro managed(id, arguments) %}
{{ id }}: {file.managed: [name: {{ out }}/{{ id }}, {{ arguments }}]}
{% endmacro %}
{{ managed('new', 'source: "salt://plain"') }}
{{ managed('new_private', 'source: "salt://plain", mode: 600') }}
{{ managed('new_text', 'contents: hello') }}
{{ managed('new_text_mode', 'contents: hello, mode: "0640"') }}
{{ managed('new_diff', 'contents: hello, new_file_diff: True') }}
{{ managed('empty', 'mode: 755') }}
{{ managed('empty_text', 'contents: ""') }}
{{ managed('edited', 'source: "salt://plain", mode: 640') }}
{{ managed('same', 'source: "salt://plain"') }}
{{ managed('hidden', 'contents: secret, show_changes: False') }}
{{ managed('to_binary', 'source: "salt://binary"') }}
{{ managed('latin', 'contents: café') }}
{{ managed('encoded', 'contents: cafe, encoding: ascii, contents_newline: False') }}
{{ managed('kept', 'contents: other, replace: False') }}
{{ managed('kept_mode', 'mode: 600') }}
{{ managed('only_mode', 'source: "salt://plain", mode: 4755') }}
{{ managed('unwanted', 'contents: x, create: False') }}
{{ managed('lines', 'contents: [a, "", 1, "b\\nc"]') }}
{{ managed('mapping', 'contents: {a: 1}') }}
{{ managed('no_lines', 'contents: []') }}
{{ managed('from_pillar', 'contents_pillar: "key:text"') }}
{{ managed('from_pillar_list', 'contents_pillar: key/lines, contents_delimiter: /') }}
{{ managed('from_pillar_keys', 'contents_pillar: ["key:text", "key:text"]') }}
{{ managed('from_no_pillar', 'contents_pillar: nothing') }}
{{ managed('from_empty_pillar', 'contents_pillar: "key:empty", allow_empty: False') }}
{{ managed('from_grains', 'contents_grains: motto') }}
{{ managed('rendered', 'source: "salt://template", template: jinja, mode: 644, defaults: {a: 1, b: 2}, context: {b: [3]}, extra: 4') }}
{{ managed('rendered_text', 'contents: "{{ a + 1 }}", template: jinja, context: {a: 1}') }}
{{ managed('rendered_binary', 'source: "salt://binary", template: jinja') }}
{{ managed('first_found', 'source: ["salt://none", "/none", "salt://plain", "salt://binary"]') }}
{{ managed('none_found', 'source: ["salt://none"]') }}
{{ managed('no_source', 'source: "salt://none"') }}
{{ managed('no_local_source', 'source: /none') }}
{{ managed('no_hash', 'source: "http://127.0.0.1:1/a"') }}
{{ managed('bad_hash', 'source: "http://127.0.0.1:1/a", source_hash: md5=abc') }}
{{ managed('bad_hash_type', 'source: "http://127.0.0.1:1/a", source_hash: crc=abc') }}
{{ managed('local', 'source: ' ~ out ~ '/local_source, source_hash: ' ~ out ~ '/sums') }}
{{ managed('local_url', 'source: "file://' ~ out ~ '/local_source"') }}
{{ managed('with_mode_of_source', 'source: "salt://tool", mode: keep') }}
{{ managed('deep/er/file', 'contents: x, makedirs: True, mode: 640') }}
{{ managed('deep/other/file', 'contents: x, makedirs: True, dir_mode: 711') }}
{{ managed('no_parent/file', 'contents: x') }}
{{ managed('folder', 'contents: x') }}
{{ managed('both', 'contents: x, source: "salt://plain"') }}
{{ managed('two', 'contents: x, contents_pillar: key') }}
{{ managed('bad_context', 'contents: x, context: text') }}
{{ managed('stranger', 'contents: x, user: no-such-user, group: no-such-group') }}
{{ managed('checked', 'contents: good, check_cmd: grep -q good') }}
{{ managed('rejected', 'contents: bad, check_cmd: grep -c good, tmp_ext: .conf, tmp_dir: ' ~ out ~ '/folder') }}
{{ managed('linked', 'source: "salt://plain"') }}
{{ managed('unlinked', 'source: "salt://plain", follow_symlinks: False, mode: 600') }}
relative: {file.managed: [contents: x]}
{{ managed('reordered', 'contents: "2\\none\\n  three # why", ignore_ordering: True, ignore_whitespace: True, ignore_comment_characters: "#"') }}
not_set_off: {test.succeed_with_changes: [onchanges: [reordered]]}

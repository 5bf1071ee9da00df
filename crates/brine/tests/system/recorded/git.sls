{% set git = out[:-3] ~ 'git' %}
{% set first = salt['git.revision'](git ~ '/origin', 'light') %}
{% for function, target, arguments in [
  ('latest', 'fresh', {}),
  ('latest', 'fresh_branch', {'rev': 'next', 'branch': 'next'}),
  ('latest', 'fresh_other', {'rev': 'next', 'remote': 'up'}),
  ('latest', 'fresh_tag', {'rev': 'v1'}),
  ('latest', 'fresh_commit', {'rev': first[:12], 'branch': 'pin'}),
  ('latest', 'shallow', {'rev': 'next', 'depth': 1}),
  ('latest', 'no_depth', {'depth': 1}),
  ('latest', 'no_rev', {'rev': 'missing'}),
  ('latest', 'no_mirror', {'rev': 'next', 'mirror': true}),
  ('latest', 'no_reset', {'force_reset': 'maybe'}),
  ('latest', 'no_login', {'https_user': 'me'}),
  ('latest', 'no_argument', {'colour': 'red'}),
  ('latest', 'no_key', {'identity': '/missing'}),
  ('latest', 'fresh_mirror', {'mirror': true}),
  ('latest', 'plain', {}),
  ('latest', 'occupied', {}),
  ('latest', 'forced', {'force_clone': true}),
  ('latest', 'current', {'submodules': true}),
  ('latest', 'behind', {'rev': 'main'}),
  ('latest', 'fetched', {}),
  ('latest', 'held', {'update_head': false}),
  ('latest', 'dirty', {}),
  ('latest', 'purged', {'force_reset': true}),
  ('latest', 'dirty_behind', {}),
  ('latest', 'remote_changes', {'force_reset': 'remote-changes'}),
  ('latest', 'diverged', {'rev': 'main'}),
  ('latest', 'reset', {'force_reset': true}),
  ('latest', 'new_branch', {'rev': 'next', 'branch': 'work'}),
  ('latest', 'old_branch', {'rev': 'next', 'branch': 'next'}),
  ('latest', 'to_tag', {'rev': 'v1', 'force_reset': true}),
  ('latest', 'pinned', {'rev': 'light'}),
  ('latest', 'stale_tag', {}),
  ('latest', 'renamed', {}),
  ('detached', 'detach', {'rev': 'next'}),
  ('detached', 'detach_fresh', {'rev': first}),
  ('detached', 'detach_nowhere', {'rev': 'missing'}),
  ('cloned', 'cloned', {'branch': 'next'}),
  ('cloned', 'cloned_fresh', {}),
] %}
{{ target }}: {git.{{ function }}: [name: {{ git }}/origin, target: {{ git }}/{{ target }}{% for key, value in arguments.items() %}, {{ key }}: {{ value | tojson }}{% endfor %}]}
{% endfor %}
from_empty: {git.latest: [name: {{ git }}/empty, target: {{ git }}/from_empty]}
relative: {git.latest: [name: {{ git }}/origin, target: here]}
bare: {git.present: [name: {{ git }}/bare, shared: group]}
work: {git.present: [name: {{ git }}/work, bare: false]}
in_the_way: {git.present: [name: {{ git }}/occupied]}
replaced: {git.present: [name: {{ git }}/occupied_too, force: true]}
add: {git.config_set: [name: new.key, value: 1, repo: {{ git }}/settings]}
set: {git.config_set: [name: one.key, multivar: 'x,-y', repo: {{ git }}/settings]}
nowhere: {git.config_set: [name: one.key, value: x]}
greedy: {git.config_unset: [name: many.key, repo: {{ git }}/settings]}
some: {git.config_unset: [name: some.key, value_regex: a, repo: {{ git }}/settings]}
left:
  cmd.run:
    - name: for it in */.git; do it=${it%/*}; echo $it $(git -C $it status -sb) $(cat $it/file) $(git -C $it tag); done 2>/dev/null
    - cwd: {{ git }}
{% for function, target, arguments in [
  ('status', 'dirty', []), ('list_branches', 'new_branch', []), ('list_tags', 'current', []), ('describe', 'origin', []),
  ('remotes', 'fresh_other', []), ('ls_remote', 'current', []), ('list_worktrees', 'origin', []),
  ('merge_base', 'origin', ['main,next']), ('merge_tree', 'origin', ['main', 'next']), ('diff', 'dirty', []),
  ('symbolic_ref', 'origin', ['HEAD']), ('fetch', 'unfetched', []), ('is_worktree', 'origin', []),
] if salt['file.directory_exists'](git ~ '/fresh') %}
git.{{ function }}: {test.show_notification: [text: {{ salt['git.' ~ function](git ~ '/' ~ target, *arguments) | tojson | tojson }}]}
{% endfor %}

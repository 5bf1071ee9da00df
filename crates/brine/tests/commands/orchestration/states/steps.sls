changes:
  salt.state: [{tgt: web1}, {sls: [app, quiet]}, {pillar: {version: {{ pillar.version }}}}]
highstate:
  salt.state: [{tgt: 'role:db'}, {tgt_type: grain}, {highstate: true}]
top:
  salt.state: [{tgt: 'web1,db1'}, {tgt_type: list}, {top: other_top.sls}, {test: true}]
fails:
  salt.state: [{tgt: '*'}, {sls: picky}]
on_failure:
  salt.function: [{name: test.ping}, {tgt: web1}, {onfail: [fails]}]
never:
  salt.function: [{name: test.ping}, {tgt: web1}, {require: [fails]}]
allowed:
  salt.state: [{tgt: '*'}, {sls: picky}, {allow_fail: 1}]
excused:
  salt.state: [{tgt: '*'}, {sls: picky}, {fail_minions: 'db1, db2'}]
missing:
  salt.state: [{tgt: web1}, {sls: absent}]
nobody:
  salt.state: [{tgt: 'none*'}, {sls: quiet}]
nothing:
  salt.state: [{tgt: web1}]
bad_count:
  salt.state: [{tgt: web1}, {sls: quiet}, {allow_fail: few}]
function:
  salt.function: [{name: test.echo}, {tgt: '*'}, {kwarg: {text: {{ salt.saltutil.runner('test.arg', arg=[3]).args[0] }}}}]
words:
  salt.function: [{name: test.echo}, {tgt: web1}, {arg: hello}]
false_result:
  salt.function: [{name: test.false}, {tgt: web1}]
judged:
  salt.function: [{name: test.echo}, {tgt: web1}, {arg: ['']}, {fail_function: test.echo}]
no_function_target:
  salt.function: [{name: test.ping}, {tgt: 'none*'}]
runner:
  salt.runner: [{name: test.arg}, {arg: [1]}, {kwarg: {two: 2}}, {three: 3}]
wheel:
  salt.wheel: [{name: key.list}, {match: accepted}]
nested:
  salt.runner: [{name: state.orchestrate}, {mods: inner}, {pillar: {word: deep}}]
timed_out:
  salt.wait_for_event: [{name: 'never/*'}, {id_list: [web1]}, {timeout: 0}]

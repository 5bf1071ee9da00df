streams: {cmd.run: [name: "echo out | cat; echo err >&2; echo"]}
failing: {cmd.run: [name: exit 3]}
killed: {cmd.run: [name: kill -9 $$]}
forgiven: {cmd.run: [name: exit 3, success_retcodes: [2, 3]]}
forgiven_by_text: {cmd.run: [name: echo fine >&2; exit 3, success_stderr: fine]}
hidden: {cmd.run: [name: echo secret, hide_output: True]}
variables: {cmd.run: [name: echo "$A $B $LC_TIME", env: [A: 1, B: yes]]}
bad_variables: {cmd.run: [name: "true", env: A=1]}
path: {cmd.run: [name: tool, prepend_path: {{ out }}/bin]}
folder: {cmd.run: [name: pwd, cwd: {{ out }}/bin]}
no_folder: {cmd.run: [name: pwd, cwd: /no/folder]}
no_shell: {cmd.run: [name: pwd, shell: /no/shell]}
stranger: {cmd.run: [name: id, runas: no-such-user]}
mask: {cmd.run: [name: umask, umask: "027"]}
input: {cmd.run: [name: cat, stdin: 'a\nb']}
undecodable: {cmd.run: [name: printf 'caf\351']}
decoded: {cmd.run: [name: printf 'caf\351', output_encoding: latin-1]}
slow: {cmd.run: [name: exec sleep 100, timeout: 0.1]}
slow_but_fine: {cmd.run: [name: exec sleep 100, timeout: 0.1, ignore_timeout: True]}
background: {cmd.run: [name: "true", bg: True]}
once: {cmd.run: [name: touch {{ out }}/made, creates: {{ out }}/made]}
pairs: {cmd.run: [name: "echo work; echo \"changed=yes comment='all done' n=1\"", stateful: True]}
json: {cmd.run: [name: "echo '{\"changed\": true, \"n\": [1]}'", stateful: True]}
unchanged: {cmd.run: [name: echo changed=no comment=idle, stateful: True]}
silent: {cmd.run: [name: echo hm >&2, stateful: True]}
unreadable: {cmd.run: [name: echo what, stateful: True]}
rehearsed: {cmd.run: [name: echo; echo changed=yes comment=real, stateful: [test_name: echo; echo changed=yes comment=dry]]}
idle: {cmd.wait: [name: echo never]}
woken: {cmd.wait: [name: echo woken, cwd: /, watch: [once]]}
woken_script: {cmd.wait_script: [name: "salt://arguments.sh", watch: [once]]}
script: {cmd.script: [source: "salt://arguments.sh", args: "'a b' c"]}
named_script: {cmd.script: [name: tool a b, source: "salt://arguments.sh"]}
rendered_script: {cmd.script: [name: "salt://template.sh", template: jinja, defaults: {a: 1, b: 2}, context: {b: 3}, extra: 4]}
no_script: {cmd.script: [name: "salt://none.sh"]}

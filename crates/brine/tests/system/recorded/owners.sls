new: {file.managed: [name: {{ out }}/a/new, contents: x, user: daemon, group: 2, makedirs: True]}
ours: {file.managed: [name: {{ out }}/shared/ours, contents: x, user: root, group: root]}
given: {file.managed: [name: {{ out }}/given, user: daemon]}
edited: {file.managed: [name: {{ out }}/edited, contents: new]}
set_id: {file.managed: [name: {{ out }}/set_id, contents: old, owner: daemon]}
tree: {file.directory: [name: {{ out }}/tree, user: daemon, group: daemon, recurse: [user, group]]}
folder: {file.directory: [name: {{ out }}/b/folder, user: daemon, makedirs: True]}
link: {file.symlink: [name: {{ out }}/link, target: there, user: daemon]}
inherited: {file.symlink: [name: {{ out }}/inherited, target: elsewhere, inherit_user_and_group: True]}
as_daemon: {cmd.run: [name: id; echo $USER $HOME; pwd, runas: daemon]}
script_as_daemon: {cmd.script: [name: "salt://who.sh", runas: daemon]}
passed_over: {file.directory: [name: {{ out }}/passed_over, user: daemon, mode: 755, recurse: [mode]]}
in_passing: {file.directory: [name: {{ out }}/in_passing, user: daemon, mode: 750, recurse: [mode]]}

printf '# hosts\n127.0.0.1 localhost\n10.0.0.1 a b # first\n10.0.0.1 c\n' > hosts
printf '# aliases\npostmaster: root\n' > aliases

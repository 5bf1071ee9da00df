for name in set strict tight options sections; do
  printf 'top=1\nother = 2\n[a]\n; note\nx=1\n#y = old\n\nlong = one\n  two\n\n\n[b]\nz: 3\nw=4\n' > $name.ini
done
printf '[a]\nx: 1\n' > colon.ini
printf '# hosts\n127.0.0.1 localhost\n\n10.0.0.1 a b # first\n10.0.0.2 c\n10.0.0.3 d e\n10.0.0.3 f\n10.0.0.4 g\n10.0.0.6 k l' > hosts
printf '# aliases\npostmaster:    root\n\nold: x\nweb: a # why\n' > aliases

printf 'one\ntwo\nthree\n' > ../states/plain
printf '{{ name }} {{ mode }} {{ user }} {{ source }} {{ a }} {{ b }} {{ extra }} {{ saltenv }}\n' > ../states/template
printf '\000\001binary' > ../states/binary
printf 'run\n' > ../states/tool; chmod 750 ../states/tool
for name in edited same hidden to_binary kept kept_mode only_mode checked rejected linked_target unlinked_target reordered; do
  printf 'one\n2\nthree' > $name
done
cp ../states/plain same; cp ../states/plain only_mode; cp ../states/plain local_source
printf 'caf\351 au lait, long enough\n' > latin
ln -s linked_target linked; ln -s unlinked_target unlinked
mkdir folder
printf '%s  other\n%s  local_source\n' "$(md5sum < edited | cut -c-32)" "$(sha256sum < same | cut -c-64)" > sums

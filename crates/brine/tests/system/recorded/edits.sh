for name in replace count groups append prepend quiet literal linked insert-after insert-before ensure between \
    swap delete many block-append block-prepend block-before block-after no-block gathered comment uncomment \
    no-comment values prune first absent-key head words; do
  printf 'a=1\n  b=2\n#c=3\nd=4\na=5\n' > $name
done
printf 'a=1\nb=2' > unended
printf 'a=1\nb=2' > unended-line
printf 'top\n# start\nold\n  # end of it\nbottom\n' > block
cp block block-tight
printf '# start\nold\n' > open-block
printf 'a=1\n' > shared
ln shared shared-too
ln -s linked link
printf '\377\376a\0=\0001\0\n\0' > wide
printf '{"db": {"host": "h", "port": 1}, "keep": [1]}' > merged.json
printf 'b: 1\na: {x: 1}\n' > merged.yaml
printf 'old' > decoded-old
chmod 600 replace
printf 'one\ntwo\nthree\n' > patched
cp patched unpatched
mkdir folder
cp patched folder/file
printf -- '--- a/file\n+++ b/file\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n' > ../states/two.patch
printf '{{ word }}\n' > ../states/word
printf '{%% for name, items in accumulator | dictsort %%}{{ name }}: {{ items | join(",") }}\n{%% endfor %%}' > ../states/lists

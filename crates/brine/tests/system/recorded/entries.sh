ln -s there right; ln -s elsewhere wrong; ln -s nowhere broken
mkdir -p folder/sub kept; touch folder/sub/file kept/file file; ln -s kept folder_link
for name in blocked forced; do echo $name > $name; done
printf 'a\nb   =  c\nd' > grows; printf 'a  b\n' > exact
printf 'from {{ where }}\n' > ../states/part

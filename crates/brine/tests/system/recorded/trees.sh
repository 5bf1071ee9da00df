mkdir -p ../states/tree/sub ../states/tree/empty ../states/more; cd ../states
echo 'a {{ word }}' > tree/a; echo b > tree/sub/b.txt; chmod 755 tree/a; ln -s a tree/link
echo other > more/a; echo c > more/c; cd ../out
mkdir -p cleaned/old/deep cleaned/a edited/sub; touch cleaned/old/deep/x cleaned/stray cleaned/x.keep cleaned/sub blocker
echo edited > edited/a; echo b > edited/sub/b.txt; chmod 600 edited/sub/b.txt
mkdir -p from/sub into; for name in from/file from/sub/file taken forced moving moving2 kept plain other; do echo $name > $name; done
chmod 640 from/file; ln -s file from/link; ln other other2
mkdir -p tidy/sub; touch tidy/new.log; touch -d 2001-01-01 tidy/old.log tidy/sub/old.log tidy/old.txt tidy/keep.log
mkdir -p hollow/a/b single full backups; touch full/file
for time in 2020-01-01T00 2020-01-01T05 2020-01-09T00 2020-02-01T00 2020-02-02T00 2020-02-02T01 2021-03-01T00; do touch backups/b-$time; done
touch backups/notes; echo cached > ../states/cached

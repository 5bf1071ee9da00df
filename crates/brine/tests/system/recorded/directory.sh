mkdir right wrong_mode real
for name in modes files_only shallow quiet children tidy; do
  mkdir -p $name/sub/deeper; touch $name/file $name/sub/file
done
ln -s ../blocked modes/link; ln -s real allowed; ln -s real forbidden
touch tidy/wanted tidy/keep.conf tidy/sub/deeper/wanted
mkdir -p tidy/stray/below tidy/whole; touch tidy/stray/below/file tidy/whole/file
for name in blocked forced moved taken taken.old; do echo $name > $name; done

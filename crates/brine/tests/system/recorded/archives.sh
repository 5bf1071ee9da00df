cd ../states; mkdir -p app/bin app/doc; echo run > app/bin/run; echo text > app/doc/text; echo loose > loose
chmod 750 app/bin app/bin/run; ln -s bin/run app/link; ln app/doc/text app/doc/twin
for pair in z:gz j:bz2 J:xz; do tar --sort=name -c${pair%:*}f app.tar.${pair#*:} app; done
tar --sort=name -cf bomb.tar app loose; tar --sort=name -cf dot.tar -C app .
files='app app/bin app/bin/run app/doc/text app/link'; zip -qy app.zip $files; zip -qP secret locked.zip app/doc/text
sha256sum app.tar.gz > sums; cd ../out
for name in cleaned emptied; do mkdir -p $name/app; touch $name/app/stray $name/beside; done
mkdir -p misfit/app/link; touch file

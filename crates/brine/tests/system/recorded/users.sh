for user in brine-ada brine-old brine-bob brine-gone brine-bad; do userdel -rf $user 2>/dev/null || true; done
for group in brine-ada brine-old brine-team brine-crew brine-idle brine-left brine-spare; do groupdel $group 2>/dev/null || true; done
rm -rf /home/brine-*
for pair in crew:47002 idle:47003 left:47004 spare:47005; do groupadd -g ${pair#*:} brine-${pair%:*}; done
groupadd -g 47011 brine-old
useradd -m -u 47011 -g 47011 -s /bin/sh -G brine-left,brine-idle -c 'Old,1' brine-old
useradd -u 47012 -U brine-gone
chage -d 100 -m 0 -M 99999 -W 7 brine-old
useradd -m -u 47014 -g 47004 -G brine-crew -p x brine-bob

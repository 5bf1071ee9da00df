chmod 755 .. .
mkdir -p tree/sub shared passed_over in_passing/sub; touch tree/file tree/sub/file; ln -s ../outside tree/link; touch outside
chown 1:1 shared; chmod 2775 shared
for name in given edited set_id; do echo old > $name; done
chown 1:1 edited; chmod 4755 set_id; ln -s there link; ln -s there inherited; chown -h 1:1 inherited
printf '#!/bin/sh\nid -un\n' > ../states/who.sh

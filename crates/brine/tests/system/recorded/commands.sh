printf '#!/bin/sh\necho "$# $1 $2"\n' > ../states/arguments.sh
printf 'echo {{ a }} {{ b }} {{ extra }}\n' > ../states/template.sh
mkdir bin; printf '#!/bin/sh\necho ours\n' > bin/tool; chmod 755 bin/tool

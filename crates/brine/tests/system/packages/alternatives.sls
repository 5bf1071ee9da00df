choice: {alternatives.install: [name: brine-tool, link: /usr/bin/brine-tool, path: {{ out }}/high, priority: 20]}
other-choice: {alternatives.install: [name: brine-tool, link: /usr/bin/brine-tool, path: {{ out }}/low, priority: 10]}
---
picked: {alternatives.set: [name: brine-tool, path: {{ out }}/low]}
no-choice: {alternatives.set: [name: brine-tool, path: /none]}
---
automatic: {alternatives.auto: [name: brine-tool]}
---
dropped: {alternatives.remove: [name: brine-tool, path: {{ out }}/high]}
---
last-choice: {alternatives.remove: [name: brine-tool, path: {{ out }}/low]}

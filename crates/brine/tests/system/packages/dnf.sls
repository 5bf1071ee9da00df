brine: {pkgrepo.managed: [humanname: Test, baseurl: 'file://{{ out }}/repo', gpgcheck: 0]}
---
pinned: {pkg.installed: [pkgs: [brine-a: '<2', brine-b: '1.*', brine-c]]}
file: {pkg.installed: [sources: [brine-file: {{ out }}/brine-file-1.0-1.noarch.rpm], refresh: false]}
---
newest: {pkg.latest: [name: brine-a, refresh: false]}
group: {pkg.group_installed: [name: Brine]}
only: {pkg.uptodate: [pkgs: [brine-b]]}
---
older: {pkg.installed: [name: brine-a, version: 1.0-1, refresh: false]}
removed: {pkg.removed: [pkgs: [brine-b, brine-c, brine-d, brine-file]]}
brine: {pkgrepo.managed: [humanname: Renamed, baseurl: 'file://{{ out }}/repo', gpgcheck: 0]}
---
groups: {module.run: [pkg.group_list: []]}
patched: {pkg.patch_installed: [name: BRINE-1]}
---
damage: {file.absent: [name: /opt/brine-a]}
modified: {module.run: [pkg.modified: [brine-a, size: true]]}
---
verified: {pkg.installed: [name: brine-a, pkg_verify: true, refresh: false]}
---
purged: {pkg.purged: [name: brine-a]}
brine: pkgrepo.absent

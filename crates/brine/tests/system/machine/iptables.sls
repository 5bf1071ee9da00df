WEB: {iptables.chain_present: []}
OLD: {iptables.chain_absent: []}
dns: {iptables.delete: [chain: INPUT, protocol: udp, dport: 53, jump: DROP]}
nat: {iptables.flush: [table: nat, chain: OUTPUT]}
ssh: {iptables.append: [chain: INPUT, jump: ACCEPT, match: state, connstate: NEW, protocol: tcp, dport: 22, comment: 'let $(me) in']}
lo: {iptables.insert: [chain: INPUT, position: 1, if: lo, jump: ACCEPT]}
six: {iptables.append: [chain: INPUT, family: ipv6, source: '! ::1', jump: DROP]}
last: {iptables.insert: [chain: INPUT, position: -1, proto: tcp, dports: [80, 443], jump: WEB, save: {{ out }}/rules]}
log: {iptables.append: [chain: WEB, source: 127.0.0.2, limit: 5/min, match: limit, jump: LOG, log-level: 4]}
forward: {iptables.set_policy: [chain: FORWARD, policy: DROP]}
listing: {test.show_notification: [text: {{ salt['iptables.get_rules']().filter.INPUT.rules | json | tojson }}]}

iptables -N OLD
iptables -A OLD -j DROP
iptables -A INPUT -p udp --dport 53 -j DROP
iptables -t nat -A OUTPUT -j ACCEPT
left() { iptables -S; iptables -t nat -S OUTPUT; ip6tables -S INPUT; grep -s '^-A' rules; }

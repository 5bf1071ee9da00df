userdel brine-keys 2>/dev/null || true
useradd -M -u 47030 -g 1 -d "$PWD/home" brine-keys
install -d -o 47030 home
printf '# ours\nssh-rsa AAAA old\nssh-rsa BBBB gone\nssh-rsa GGGG listed\n' > edited
printf 'ssh-rsa AAAA kept\nssh-rsa BBBB stray\n' > whole
printf 'no-pty ssh-rsa EEEE one\nssh-ed25519 FFFF two\n' > ../states/more.pub
echo 'ssh-rsa GGGG' > ../states/revoked.pub
echo 'nothing' > ../states/empty.pub
for host in stale.test gone.test; do
  echo "$host ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
done > hosts
chown 47030:1 hosts

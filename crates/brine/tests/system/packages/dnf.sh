# Builds a repository. Debian's dnf has no other, and its rpm keeps the database under HOME.
mkdir -p repo home /etc/yum.repos.d /etc/dnf/vars
echo 9 >/etc/dnf/vars/releasever
printf '[main]\nreposdir=/etc/yum.repos.d\n' >/etc/dnf/dnf.conf
build() { # name version folder [more of the header]
  printf 'Name: %s\nVersion: %s\nRelease: 1\n%s\nSummary: test\nLicense: MIT\nBuildArch: noarch\n%%description\ntest\n%%files\n' "$1" "$2" "$4" >it.spec
  HOME=$PWD/home rpmbuild --quiet -bb it.spec
  mv home/rpmbuild/RPMS/noarch/*.rpm "$3"
}
for version in 1.0 2.0; do build brine-a $version repo; build brine-b $version repo; done
build brine-c 1.0 repo 'Epoch: 1'
build brine-d 1.0 repo
build brine-file 1.0 .
cat >groups.xml <<END
<comps><group><id>brine</id><name>Brine</name><description>test</description><packagelist>
<packagereq type="mandatory">brine-d</packagereq><packagereq type="default">brine-a</packagereq>
</packagelist></group></comps>
END
createrepo_c --quiet --groupfile "$PWD/groups.xml" repo
echo "export HOME=$PWD/home" >environment

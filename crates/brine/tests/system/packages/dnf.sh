# Builds a repository. Debian's dnf has no other, and its rpm keeps the database under HOME.
mkdir -p repo home /etc/yum.repos.d /etc/dnf/vars
echo 9 >/etc/dnf/vars/releasever
printf '[main]\nreposdir=/etc/yum.repos.d\n' >/etc/dnf/dnf.conf
build() { # name version folder [more of the header]
  printf 'Name: %s\nVersion: %s\nRelease: 1\n%s\nSummary: test\nLicense: MIT\nBuildArch: noarch\n%%description\ntest\n%%install\nmkdir -p %%{buildroot}/opt\necho x >%%{buildroot}/opt/%%{name}\n%%files\n/opt/%%{name}\n' "$1" "$2" "$4" >it.spec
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
cat >updateinfo.xml <<END
<updates><update from="n" status="final" type="security" version="1"><id>BRINE-1</id><title>test</title>
<severity>Low</severity><issued date="2020-01-01 00:00:00"/><pkglist><collection><name>c</name>
<package name="brine-a" version="2.0" release="1" epoch="0" arch="noarch"><filename>brine-a-2.0-1.noarch.rpm</filename></package>
</collection></pkglist></update></updates>
END
modifyrepo_c updateinfo.xml repo/repodata
echo "export HOME=$PWD/home" >environment

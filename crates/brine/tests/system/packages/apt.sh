# Builds a repository, and settings under which apt sees no other.
mkdir -p repo lists/partial
build() { # name version folder
  mkdir -p build/DEBIAN build/etc
  printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: Nobody <n@localhost>\nDescription: test\n' "$1" "$2" >build/DEBIAN/control
  echo "$2" >"build/etc/$1.conf"
  echo "/etc/$1.conf" >build/DEBIAN/conffiles
  chmod 755 build/DEBIAN
  dpkg-deb -Zgzip --build build "$3/$1_$2.deb" >/dev/null
  rm -r build
}
for version in 1.0-1 2.0-1 3.0-1; do build brine-a $version repo; done
for version in 1.0-1 2.0-1; do build brine-b $version repo; done
build brine-c 1:1.0-1 repo
build brine-d 1.0-1 repo
build brine-file 1.0-1 .
(cd repo && dpkg-scanpackages --multiversion . >Packages 2>/dev/null)
cat >apt.conf <<END
Dir::Etc::SourceList "/etc/apt/sources.list.d/brine-test.list";
Dir::Etc::SourceParts "$PWD/none";
Dir::Etc::Parts "$PWD/none";
Dir::State::Lists "$PWD/lists";
Dir::Cache::pkgcache "";
Dir::Cache::srcpkgcache "";
APT::Sandbox::User "root";
APT::Get::AllowUnauthenticated "true";
Acquire::AllowInsecureRepositories "true";
END
mkdir none
echo "export APT_CONFIG=$PWD/apt.conf" >environment
rm -f /var/cache/apt/archives/brine-*.deb
echo PURGE | debconf-communicate brine-a >/dev/null

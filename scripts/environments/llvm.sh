#!/usr/bin/env bash
# LLVM 22 (llvm-tblgen, llc, llvm-as, the .td files and NVPTXUsage), unpacked from Debian's packages without root.
set -euo pipefail
prefix=$1
command -v apt-get >/dev/null || { echo "This recipe needs apt-get, with a source that has llvm-22." >&2; exit 1; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Private package lists: the system's may be empty or stale, and only root can refresh them.
mkdir -p lists/partial cache
apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)"
    -o Acquire::Retries=3)
"${apt[@]}" update || echo "Some package sources did not answer; trying the others." >&2
"${apt[@]}" download llvm-22 llvm-22-dev llvm-22-doc libllvm22 libz3-4 libedit2 libxml2 libffi8

unpack() { dpkg-deb --fsys-tarfile "$1"_*.deb | tar -x --wildcards "${@:2}"; }
unpack llvm-22 ./usr/lib/llvm-22/bin/{llvm-tblgen,llc,llvm-as}
unpack llvm-22-dev './usr/include/llvm-22/*.td'
unpack llvm-22-doc '*/NVPTXUsage.rst*'
for library in libllvm22 libz3-4 libedit2 libxml2 libffi8; do unpack "$library" './usr/lib/*.so*'; done

rm -rf "$prefix"
mkdir -p "$prefix"/{include,lib,share/doc/llvm}
mv usr/lib/llvm-22/bin "$prefix/bin"
mv usr/include/llvm-22/llvm "$prefix/include/llvm"
mv usr/lib/*-linux-*/*.so* "$prefix/lib" # the programs look in ../lib
find usr/share -name 'NVPTXUsage.rst*' -exec mv {} "$prefix/share/doc/llvm" \;
"$prefix/bin/llc" --version | grep nvptx64

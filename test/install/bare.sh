#!/usr/bin/env bash
# With only a C compiler and make, the tarball builds the core; DESTDIR and uninstall work.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
cd "$scratch"
tar -xzf "$top_builddir/${TARBALL:?}" --strip-components 3

mkdir tools
for tool in gcc cc as ld ar ranlib nm objdump readelf strip make sh bash sed grep awk cmp diff find \
	xargs $(dpkg -L coreutils 2>/dev/null | sed -n 's|.*bin/||p'); do
	! command -v "$tool" >/dev/null || ln -sf "$(type -P "$tool")" tools/
done
[ -e tools/cat ] || skip "dpkg is needed to list the basic tools"
export PATH=$scratch/tools
unset CC CXX MAKE MPIRUN MAKEFLAGS

(./configure -q --prefix=/usr --disable-static --disable-dependency-tracking CFLAGS=-O0 &&
	make -s -j 2 install DESTDIR="$scratch/stage") >log 2>&1 ||
	fail "$(tail -n 30 log)"
grep -q 'uring .* no (' log || fail "the summary does not say why uring is left out"
cc test/install/user.c -Istage/usr/include -Lstage/usr/lib -lopal_memhooks_null -lopal_memhooks \
	-Wl,-rpath,"$scratch/stage/usr/lib" -o user
./user

needed=$(readelf -d stage/usr/lib/libopal_memhooks.so | grep NEEDED |
	grep -Ev '\[(lib(c|dl|pthread)\.so|ld-linux)' || true)
[ -z "$needed" ] || fail "the core needs more than libc: $needed"

make -s uninstall DESTDIR="$scratch/stage" >/dev/null 2>&1
left=$(find stage ! -type d)
[ -z "$left" ] || fail "uninstall left $left"

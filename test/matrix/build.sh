# shellcheck shell=bash
# Sourced by run: builds for a guest with the toolchain of another Debian release, unpacked here.
unpack=${top_srcdir:?}/test/guest/unpack

# wrap ROOT PROGRAM WRAPPER [ARGUMENT]: a script that runs ROOT's program on ROOT's own libraries.
wrap() {
	local libraries=$1/usr/lib/x86_64-linux-gnu
	mkdir -p "${3%/*}"
	printf '#!/bin/bash\nexec %s"$@"\n' \
		"$(printf '%q ' "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$2" "${@:4}")" >"$3"
	chmod +x "$3"
}

# use_emulator RELEASE PACKAGE PROGRAM
use_emulator() {
	local root
	root=$("$unpack" "$1" amd64 "$2")
	wrap "$root" "$root/usr/bin/$3" "${scratch:?}/emulator/$3"
	PATH=$scratch/emulator:$PATH
}

# build RELEASE ARCHITECTURE LIBRARIES FOLDER: with the hardening flags that Debian uses.
build() {
	local triplet libc=libc6-dev-$2-cross flags=(-g -O2 -D_FORTIFY_SOURCE=2 -fstack-protector-strong)
	local root program tools=$4/tools
	case $2 in
	amd64) triplet=x86_64-linux-gnu libc=libc6-dev flags+=(-fcf-protection) ;;
	arm64) triplet=aarch64-linux-gnu flags+=(-mbranch-protection=standard) ;;
	ppc64el) triplet=powerpc64le-linux-gnu ;;
	*) triplet=$2-linux-gnu ;;
	esac
	root=$("$unpack" "$1" amd64 "gcc-${triplet/_/-}" "$libc")
	for program in "$root"/usr/lib*/gcc*/"$triplet"/*/{cc1,collect2} "$root/usr/bin/$triplet"-{as,ld,ar,nm,ranlib,readelf}; do
		wrap "$root" "$program" "$tools/${program##*[/-]}"
	done
	wrap "$root" "$root/usr/bin/$triplet-gcc" "$tools/gcc" -B "$tools" --sysroot="$root" -fno-use-linker-plugin
	ln -sf "$3/usr/lib/$triplet"/lib{uring,jansson}.so* "$tools"
	(
		cd "$4" && unset MAKEFLAGS CXX &&
			{ [ -f Makefile ] || "$top_srcdir/configure" --host="$triplet" --disable-static \
				CC="$tools/gcc" CXX=no AR="$tools/ar" NM="$tools/nm" RANLIB="$tools/ranlib" \
				CFLAGS="${flags[*]}" CPPFLAGS="-idirafter $3/usr/include" PKG_CONFIG=false \
				LDFLAGS="-Wl,-rpath-link,$tools" \
				URING_CFLAGS=' ' URING_LIBS="-L$tools -luring" \
				JANSSON_CFLAGS=' ' JANSSON_LIBS="-L$tools -ljansson"; } &&
			"${MAKE:-make}" -j2 matrix-programs
	) >"$4.log" 2>&1 || fail "cannot build: $(tail -n 20 "$4.log")"
}

#!/usr/bin/env bash
# Everything that a macOS configuration builds must link. Nothing is run.
# shellcheck source=test/common.sh
. "${top_srcdir:?run this through make check}/test/common.sh"
need_peer zig
need llvm-nm llvm-objdump
export PATH=$PEERS/zig/bin:$PATH ZIG_GLOBAL_CACHE_DIR=$scratch/cache ZIG_LOCAL_CACHE_DIR=$scratch/cache
unset CXX MAKEFLAGS MFLAGS

# configure refuses a source tree that was configured in place.
source=$top_srcdir
if [ -f "$source/config.status" ]; then
	source=$scratch/source
	"${MAKE:-make}" -C "$top_builddir" distdir \
		distdir="$(realpath --relative-to="$top_builddir" "$source")"
fi

for arch in x86_64 aarch64; do
	mkdir "$scratch/$arch"
	cd "$scratch/$arch"
	timeout 900 "$source/configure" --quiet --host="$arch-apple-darwin22" --enable-darwin \
		--disable-static --disable-dependency-tracking PKG_CONFIG_LIBDIR=/nonexistent \
		CC="zig cc -target $arch-macos" CXX=no CFLAGS='-O1 -Werror=implicit-function-declaration' \
		AR='zig ar' RANLIB='zig ranlib' NM=llvm-nm lt_cv_prog_gnu_ld=no \
		lt_cv_apple_cc_single_mod=no
	timeout 900 "${MAKE:-make}" -k all test/darwin/native || fail "$arch: the build failed"

	library=.libs/libopal_memhooks.dylib
	llvm-objdump --macho --private-header --section-headers "$library" >headers
	grep -qi "${arch/aarch/arm}.*DYLIB" headers || fail "$arch: not a Mach-O dylib of that kind"
	grep -q __interpose headers || fail "$arch: the __interpose section was dropped"
	# libtool lets a missing symbol pass, to be looked up at run time.
	if llvm-nm -m .libs/*.dylib | grep -v weak | grep 'dynamically looked up'; then
		fail "$arch: those symbols are in no library"
	fi
	# The first touch of a thread-local variable calls malloc, so nothing under a hook may use one.
	llvm-objdump -r components/memory/darwin/.libs/*.o \
		opal_memhooks/*/.libs/*{dispatcher,flight,index,invalidate,mapped,mark,os_darwin,trace}.o >relocations
	if grep -E 'file format|RELOC_TLV' relocations | grep -B 1 RELOC_TLV; then
		fail "$arch: hook code uses thread-local storage"
	fi
	echo "linked for $arch:" .libs/*.0.dylib
done

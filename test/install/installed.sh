#!/usr/bin/env bash
# Installs the tarball outside the checkout, and then uses the installation as a user would.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need python3 mpicc pkg-config cmake c++ "${MPIRUN:-mpirun}"
prefix=$scratch/prefix
cd "$scratch"

tar -xzf "$top_builddir/${TARBALL:?}" --one-top-level=source --strip-components 3
(cd source && ./configure -q --prefix="$prefix" --disable-dependency-tracking && make -s -j 2 install) >log 2>&1 ||
	fail "$(tail -n 30 log)"
rm -rf source
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig

# may_skip COMMAND...: 77 is its way to say that io_uring is denied.
may_skip() {
	"$@" || [ $? = 77 ] || fail "$*"
}

may_skip mpi -np 2 omh-transfer
mpi -np 4 omh-functionality
omh doctor

# The libraries for UCX and libfabric only give a linkable name to the bridge's calls.
objects=$(find "$prefix/lib" -type f -name '*.so*' | grep -vE '_(ucx|libfabric)\.so')
[ "$(wc -l <<<"$objects")" -le 16 ] || fail "more than 16 shared objects are installed: $objects"

export LD_LIBRARY_PATH=$prefix/lib
for header in "$prefix"/include/*.h; do
	module=$(basename "$header" .h)
	read -ra flags <<<"$(pkg-config --cflags "$module")"
	for language in "cc -x c -std=c99" "c++ -x c++ -std=c++11"; do
		echo "#include <$module.h>" |
			$language -pedantic -Wall -Wextra -Werror -fsyntax-only "${flags[@]}" - ||
			fail "$module.h is not clean for $language"
	done
done

for symbol in $(nm -D --defined-only "$prefix"/lib/*.so | awk '$2 == "T" && $3 ~ /^omh_/ &&
	$3 !~ /PRIVATE|COMPONENT/ { sub(/@.*/, "", $3); print $3 }' | sort -u); do
	if grep -qw "$symbol" "$prefix"/include/*.h; then
		[ -e "$prefix/share/man/man3/$symbol.3" ] || fail "$symbol has no man page"
	fi
done

bash "$top_srcdir/test/install/examples.sh" "$prefix"
bash "$top_srcdir/test/install/manual.sh" "$prefix"

cp "$top_srcdir"/test/install/{CMakeLists.txt,user.c} .
read -ra flags <<<"$(pkg-config --cflags --libs --static opal_memhooks_null)"
cc user.c -Wl,-Bstatic "${flags[@]}" -Wl,-Bdynamic -o user
./user
unset LD_LIBRARY_PATH PKG_CONFIG_PATH
cmake -S . -B cmake -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build cmake >/dev/null
cmake/user

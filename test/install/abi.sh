#!/usr/bin/env bash
# make check-abi: no library may lose or change what the latest release exported, but for the breaks
# in abi/breaks. It may add symbols, and append fields to a size-tagged struct. With "record" (make
# record-abi), for a release, this takes the built libraries as the new baseline instead.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need abidiff abidw python3
[ "$(uname -sm)" = "Linux x86_64" ] || skip "the baseline is for Linux on x86-64"
here=$top_srcdir/test/install
cd "$scratch"

mkdir include
find "$top_srcdir"/{opal_memhooks,components} \
	\( -name 'opal_memhooks*.h' -o -path '*/opal_memhooks/component.h' -o -path '*/classic/include/opal/*.h' \) -exec cp -f {} include \;
cat >private <<END
[suppress_function]
symbol_version_regexp = ^OPAL_MEMHOOKS_PRIVATE
drop = yes
[suppress_variable]
symbol_version_regexp = ^OPAL_MEMHOOKS_PRIVATE
drop = yes
END

# keeps NAME FILE: whether FILE, from abidw, has all that the baseline of that library has.
keeps() {
	python3 "$here/abi.py" "$2" "$here/abi/$1.abi" >trimmed &&
		abidiff --no-added-syms --suppressions "$here/abi/breaks" "$here/abi/$1.abi" trimmed
}

# Each library that has a header of its own.
checked=0
for name in opal_memhooks_compat $(basename -s .h include/opal_memhooks*.h); do
	library=$top_builddir/.libs/lib$name.so
	[ -e "$library" ] || continue
	readelf -S "$library" | grep debug_info >/dev/null || skip "built without -g"
	abidw --headers-dir include --drop-private-types --drop-undefined-syms --suppressions private \
		--no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed --short-locs "$library" |
		grep -v "version='OPAL_MEMHOOKS_PRIVATE" >"$name.abi"
	[ "${1:-}" != record ] || python3 "$here/abi.py" "$name.abi" >"$here/abi/$name.abi"
	if [ ! -e "$here/abi/$name.abi" ]; then
		echo "lib$name is in no release yet"
		continue
	fi
	keeps "$name" "$name.abi" || fail "lib$name"
	checked=$((checked + 1))
done
[ "$checked" != 0 ] || skip "no shared library was built"

# Each intended break is listed, and has its step in the changelog.
while read -r name; do
	grep -qw "$name" "$top_srcdir/CHANGELOG.md" || fail "the changelog has no upgrade step for $name"
	echo "Intended break: $name"
done < <(sed -n 's/^name = //p' "$here/abi/breaks")

# The allowances must hide no real break, even in a struct that has grown.
while read -r -u 3 break edit; do
	sed -E "$edit" opal_memhooks.abi >broken.abi
	! cmp -s opal_memhooks.abi broken.abi || fail "could not plant $break"
	status=0
	keeps opal_memhooks broken.abi >/dev/null || status=$?
	[ $((status & 4)) != 0 ] || fail "$break goes unnoticed"
done 3<<'END'
a-lost-function /<elf-symbol name='omh_cache_flush'/d
a-lost-parameter /<function-decl name='omh_cache_put'/{n;d}
a-moved-field /<class-decl name='omh_cache_attr'/,/<.class-decl>/s/offset-in-bits='192'/offset-in-bits='256'/
swapped-fields s/name='max_regions'/name='@'/;s/name='max_bytes'/name='max_regions'/;s/name='@'/name='max_bytes'/
END
echo "$checked libraries keep their ABI"

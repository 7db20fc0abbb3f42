#!/usr/bin/env bash
# No library may lose or change what a release exported. With "record" (make record-abi) this
# takes the built libraries as the new baseline instead.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need abidiff abidw
[ "$(uname -sm)" = "Linux x86_64" ] || skip "the baseline is for Linux on x86-64"
baselines=$top_srcdir/test/install/abi

mkdir "$scratch/include"
find "$top_srcdir"/{opal_memhooks,components,contrib} \
	\( -name 'opal_memhooks*.h' -o -path '*/classic/include/opal/*.h' \) \
	-exec cp -f {} "$scratch/include" \;
cat >"$scratch/private" <<END
[suppress_function]
symbol_version_regexp = ^OPAL_MEMHOOKS_PRIVATE
drop = yes
[suppress_variable]
symbol_version_regexp = ^OPAL_MEMHOOKS_PRIVATE
drop = yes
END

checked=0
for name in opal_memhooks opal_memhooks_{null,uring,ofi,verbs,guard,compat,ucx,libfabric}; do
	library=$(find "$top_builddir" -path "*/.libs/lib$name.so" -not -path '*/_build/*' | head -n 1)
	[ -n "$library" ] || continue
	readelf -S "$library" | grep debug_info >/dev/null || skip "built without -g"
	abidw --headers-dir "$scratch/include" --drop-private-types --drop-undefined-syms \
		--suppressions "$scratch/private" --no-corpus-path --no-comp-dir-path --no-show-locs \
		--no-elf-needed --short-locs "$library" | grep -v "version='OPAL_MEMHOOKS_PRIVATE" >"$scratch/$name.abi"
	if [ "${1:-}" = record ]; then
		cp "$scratch/$name.abi" "$baselines"
	fi
	abidiff --no-added-syms "$baselines/$name.abi" "$scratch/$name.abi" || fail "lib$name"
	checked=$((checked + 1))
done
[ "$checked" != 0 ] || skip "no shared library was built"
echo "$checked libraries keep their ABI"

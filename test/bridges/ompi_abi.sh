#!/usr/bin/env bash
# An Open MPI of an unknown ABI is refused, with the cause and the remedy.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
echo 'long opal_free_list_item_t_class[8] = { [7] = 56 };
long mca_rcache_base_registration_t_class[8] = { [7] = 256 };' >"$scratch/pal.c"
# It has every other symbol that the components look for.
grep -o '{ "[a-z_]*", &omh_opal' "$top_srcdir/components/bridge/ompi/opal.c" |
	sed 's/{ "\(.*\)".*/long \1 = -1;/' >>"$scratch/pal.c"
compile -shared -fPIC -Wl,-soname,libopen-pal.so.999 -o "$scratch/libopen-pal.so.999" "$scratch/pal.c"
compile -o "$scratch/other_abi" "$here/other_abi.c" -ldl
for type in hook memory rcache; do
	run limited "$scratch/other_abi" "$scratch/libopen-pal.so.999" "$libs/mca_${type}_omh.so" \
		"mca_${type}_omh_component"
	said 'libopen-pal.so.999 has an unknown ABI \(use Open MPI 4.1 to 6.0'
done

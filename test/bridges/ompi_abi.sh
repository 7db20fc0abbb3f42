#!/usr/bin/env bash
# An Open MPI of an unknown ABI is refused, with the cause and the remedy.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
read -ra headers <<<"$(pkg-config --cflags ompi-c)"
echo 'void opal_mem_hooks_release_hook(void) {} void opal_mem_hooks_set_support(void) {}' >"$scratch/pal.c"
compile -shared -fPIC -Wl,-soname,libopen-pal.so.999 -o "$scratch/libopen-pal.so.999" "$scratch/pal.c"
compile "${headers[@]}" -o "$scratch/other_abi" "$here/other_abi.c" -ldl
for type in hook memory; do
	run limited "$scratch/other_abi" "$scratch/libopen-pal.so.999" "$libs/mca_${type}_omh.so" \
		"mca_${type}_omh_component"
	said 'libopen-pal.so.999 has an unknown ABI \(use Open MPI 4.1 or 5.0'
done

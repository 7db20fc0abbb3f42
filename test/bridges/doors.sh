#!/usr/bin/env bash
# The preload shows no runtime to a program that lacks it, and sends each caller to its own copy.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
preload=LD_PRELOAD=$libs/libopal_memhooks_protect.so

run limited "$preload" cat /proc/self/maps >/dev/null
said libopal_memhooks_protect
silent_on 'libuc[ms]|libfabric|libopal_memhooks(_bridge)?\.so|opal_memhooks:'

# Two copies of one runtime, as Python's wheels bring them, each under a plug-in of its own.
for copy in 1 2; do
	echo "void *mca_rcache_base_module_create(void) { return (void *)$copy; }" >"$scratch/pal.c"
	compile -shared -fPIC -o "$scratch/libopen-pal-$copy.so" "$scratch/pal.c"
	echo 'long mca_rcache_base_module_create(const char *, void *, void *);
long ask(void) { return 10 * mca_rcache_base_module_create("other", 0, 0); }' >"$scratch/user.c"
	compile -shared -fPIC -o "$scratch/user$copy.so" "$scratch/user.c" "$scratch/libopen-pal-$copy.so"
done
compile -o "$scratch/doors" "$here/doors.c" -ldl
run limited "$scratch/doors" "$scratch"/user{1,2}.so
run limited "$preload" "$scratch/doors" "$scratch"/user{1,2}.so

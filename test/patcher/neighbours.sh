#!/usr/bin/env bash
# Real hook libraries, each started before and after us. Their caches and ours must both see all.
# shellcheck source=test/patcher/common.sh
. "${top_srcdir:?}/test/patcher/common.sh"

missing=
# beside LIBRARY MODULE [STEP...]: MODULE is the benchmark's. The steps end each story.
beside() {
	local library=$1 module=$top_builddir/test/bench/.libs/$2.so routes=(calls free trim)
	shift 2
	if [ ! -f "$library" ] || [ ! -f "$module" ]; then
		missing+=" ${library##*/}"
		return
	fi
	if ! ("${steps[@]}" load="$library" neighbour="$module" trim || exit) >"$scratch/alone" 2>&1; then
		grep 'heap trim was missed by the neighbour' "$scratch/alone" || fail "$(cat "$scratch/alone")"
		echo "It misses that without us too."
		routes=(calls free alone trim)
	fi
	story 0 load="$library" neighbour="$module" init "${routes[@]}" "$@"
	story 0 init hold load="$library" neighbour="$module" "${routes[@]}" "$@"
}

system() {
	$CC -print-file-name="$1"
}

beside "$(system libucs.so.0)" ucx-system
UCX_MEM_MMAP_HOOK_MODE=reloc story 0 init load="$(system libucs.so.0)" calls free trim
beside "$PEERS/ucx/lib/libucs.so" ucx
# Open MPI puts back the bytes that it found.
beside "$(system libopen-pal.so)" ompi alone call=opal_finalize calls free trim
beside "$PEERS/ompi5/lib/libopen-pal.so" ompi alone call=opal_finalize calls free trim
FI_MR_CACHE_MONITOR=memhooks beside "$PEERS/ompi5/lib/libfabric.so.1" libfabric
[ -z "$missing" ] || skip "the rest passed, but these or their benchmark modules are missing:$missing"

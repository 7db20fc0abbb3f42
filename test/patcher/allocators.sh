#!/usr/bin/env bash
# The purges of real allocators, each told to give pages back at once.
# shellcheck source=test/patcher/common.sh
. "${top_srcdir:?}/test/patcher/common.sh"

export MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0
export MIMALLOC_PAGE_RESET=1 MIMALLOC_RESET_DECOMMITS=1 MIMALLOC_DECOMMIT_DELAY=0 MIMALLOC_PURGE_DELAY=0
missing=
while read -r name purge; do
	path=$($CC -print-file-name="$name")
	if [ -f "$path" ]; then
		LD_PRELOAD=$path story 0 init calls "purge=$purge" threads listen "purge=$purge" clear
	else
		missing+=" $name"
	fi
done <<END
libjemalloc.so.2
libtcmalloc_minimal.so.4 MallocExtension_ReleaseFreeMemory
libtcmalloc.so.4 MallocExtension_ReleaseFreeMemory
libmimalloc.so.2 mi_collect
END

echo "tcmalloc's profilers, and its leak checker."
path=$($CC -print-file-name=libtcmalloc_and_profiler.so.4)
for setting in HEAPPROFILE="$scratch/heap" CPUPROFILE="$scratch/cpu" HEAPCHECK=local; do
	[ -f "$path" ] || continue
	steps=(env LD_PRELOAD="$path" "$setting" "${steps[-1]}")
	story 0 init calls purge=MallocExtension_ReleaseFreeMemory threads listen calls clear
done
[ -z "$missing" ] || skip "not installed:$missing"

#!/usr/bin/env bash
# UCX 1.18 queues every release until its next miss. The preload stops that, and loses no release.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
need_component interpose
need_peer ucx-1.18
prefix=$PEERS/ucx-1.18
build rcache "$here/rcache.c" -I"$prefix/include" -L"$prefix/lib" "-Wl,-rpath,$prefix/lib" \
	-Wl,--no-as-needed -lucp -lucs -lucm -lopal_memhooks_ucx
preload=LD_PRELOAD=$libs/libopal_memhooks_ucx_preload.so
safety=(idle bridged edges in-use two-caches reuse growing event-kinds threads precautions)
export BRIDGE_ROUNDS=2000

run limited "$scratch/rcache" stock grows-when-idle
run limited "$preload" "$scratch/rcache" "${safety[@]}"
run limited UCX_MEM_MMAP_HOOK_MODE=none "$preload" "$scratch/rcache" "${safety[@]}"
run limited UCX_MEM_MMAP_HOOK_MODE=none OMH_MEMORY=interpose "$preload" "$scratch/rcache" lose never-caches

#!/usr/bin/env bash
# The guard of UCX's cache, and the attach call, in the system's UCX and in the peers.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
need_component interpose
preload=LD_PRELOAD=$libs/libopal_memhooks_ucx_preload.so
rcache=$scratch/rcache
scenarios=("$here"/{scenarios,fake_component,rcache}.c)
fed=(bridged edges in-use two-caches reuse growing event-kinds threads precautions)
export BRIDGE_ROUNDS=${BRIDGE_ROUNDS:-500} UCX_TLS=self,tcp UCX_NET_DEVICES=lo

# in_ucx PREFIX
in_ucx() {
	build_for_ucx rcache "$1" "${scenarios[@]}"
	run limited "$rcache" stock stale-soak
	silent_on opal_memhooks:
	run limited "$preload" "$rcache" "${fed[@]}" no-extra raced crowded truncated soak outside-libc
	said 'bridge=ucx .* events=[1-9].* hits=[1-9]'
	protected "$rcache" counted
	said 'with 40 hits and 10 misses'
}

through_libucp() {
	build_for_ucx ucp "$1" "$here"/{scenarios,fake_component,ucp}.c -DFAKE_SEES_TOO_LITTLE
	protected "$scratch/ucp" counted
	said "guarded UCX's cache, with 40 hits and 10 misses"
	protected UCX_RCACHE_ENABLE=n "$scratch/ucp" counted
	silent_on 'guarded|NOT'
	echo "Where nothing can be proved fresh, UCP goes without a cache, unless one is demanded."
	protected OMH_MEMORY=interpose "$scratch/ucp" counted
	said 'cannot be stale'
	protected OMH_MEMORY=interpose UCX_RCACHE_ENABLE=y "$scratch/ucp" counted
	said "guarded UCX's cache, with 0 hits and 50 misses"
}

for name in ucx-1.18 ucx; do
	use_peer "$name" || continue
	in_ucx "$peer"
	through_libucp "$peer"
done
in_ucx ''

echo "The attach call adds our events to those of UCX's own hooks."
run limited "$rcache" attach "${fed[@]}"
said 'bridge=ucx .* events=[1-9]'
run limited OMH_MEMORY=none "$rcache" attach stock
said 'attach: Operation not supported'

echo "A cache is never added, and after the loss of support nothing hits."
protected UCX_MEM_MMAP_HOOK_MODE=none "$rcache" no-cache
silent_on 'guarded|NOT'
run limited OMH_MEMORY=interpose "$preload" "$rcache" lose never-caches

echo "A cache that asks for no events is left alone, and is no cause for alarm."
protected RCACHE_NO_EVENTS=1 OPAL_MEMHOOKS_REQUIRE=on "$rcache" untouched
silent_on 'guarded|NOT'

echo "What cannot be guarded runs as stock, with the cause and the remedy."
protected OMH_MEMORY=none "$rcache" stock
said "NOT protected: UCX's cache is not guarded: OMH_MEMORY turns our hooks off"
echo 'void ucp_get_version(unsigned *a, unsigned *b, unsigned *c) { *a = 1, *b = 99, *c = 0; }' >"$scratch/future.c"
compile -shared -fPIC -o "$scratch/libucp-future.so" "$scratch/future.c"
protected LD_PRELOAD="$libs/libopal_memhooks_protect.so:$scratch/libucp-future.so" "$rcache" stock
said 'NOT protected: .* UCX 1.99 is unknown \(use UCX 1.13 to 1.22'
mkdir "$scratch/alone"
cp "$libs/libopal_memhooks_protect.so" "$scratch/alone"
protected LD_PRELOAD="$scratch/alone/libopal_memhooks_protect.so" "$rcache" stock
said 'NOT protected: .*alone/libopal_memhooks_bridge.so'

echo "UCX in a plug-in's private scope, as under Python or Open MPI."
build_for_ucx rcache.so '' -shared -fPIC "${scenarios[@]}"
compile -o "$scratch/late" "$here/late.c" -ldl
run limited "$preload" "$scratch/late" "$scratch/rcache.so" bridged threads

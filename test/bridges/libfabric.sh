#!/usr/bin/env bash
# The guard of libfabric's real cache, in the system's libfabric and in the peer's.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
need_component interpose
preload=LD_PRELOAD=$libs/libopal_memhooks_libfabric_preload.so
fabric=$scratch/fabric
safety=(given-back bridged edges in-use two-caches reuse growing crowded event-kinds truncated threads precautions)
export BRIDGE_ROUNDS=${BRIDGE_ROUNDS:-500}

# in_libfabric PREFIX VERSION
in_libfabric() {
	unset FABRIC_SERIAL
	[ "$(printf '%s\n' 2.6 "$2" | sort -V | head -1)" != 2.6 ] || export FABRIC_SERIAL=1
	build_for_libfabric fabric "$1" "$here"/{scenarios,fake_component}.c
	run limited FI_MR_CACHE_MONITOR=memhooks "$fabric" stock
	run limited "$preload" "$fabric" no-extra raced "${safety[@]}" soak no-thread outside-libc
	said 'bridge=libfabric .* events=[1-9].* hits=[1-9]'

	protected FI_MR_CACHE_MONITOR=memhooks "$fabric" counted
	said "guarded libfabric's cache, with 40 hits and 10 misses. That prevented at least 9 "

	echo "In front of the host's monitor, which replaces libfabric's whatever the settings say."
	run limited FABRIC_HOST=early "$fabric" untouched stale-soak
	for when in early late; do
		protected FABRIC_HOST=$when "$fabric" no-extra bridged soak
		said "guarded libfabric's cache"
		protected FABRIC_HOST=$when FI_MR_CACHE_MONITOR=disabled "$fabric" bridged
	done

	echo "A cache that is off stays off, and is no cause for alarm."
	for off in FI_MR_CACHE_MONITOR=disabled FI_MR_CACHE_MAX_COUNT=0; do
		protected "$off" OPAL_MEMHOOKS_REQUIRE=on "$fabric" never-caches
		said 'cannot be stale'
	done
	# Stock, this caches only where the process may use userfaultfd.
	if limited FI_MR_CACHE_MONITOR=userfaultfd "$fabric" never-caches >/dev/null 2>&1; then
		protected FI_MR_CACHE_MONITOR=userfaultfd "$fabric" never-caches
	else
		protected FI_MR_CACHE_MONITOR=userfaultfd "$fabric" bridged counted
		silent_on 'prevented|NOT'
	fi
	protected OMH_MEMORY=none FI_MR_CACHE_MONITOR=memhooks "$fabric" stock
	said "NOT protected: libfabric's cache is not guarded: OMH_MEMORY turns"
	run limited OMH_MEMORY=interpose "$preload" "$fabric" lose never-caches
	by_call
}

# The attach call has no door in front of verbs, so a thread must sweep.
by_call() {
	if [ -v FABRIC_SERIAL ]; then
		run limited FI_MR_CACHE_MONITOR=memhooks "$fabric" attach stock
		said 'attach: .* may corrupt its cache .*before 2.6'
		return
	fi
	run limited "$fabric" attach "${safety[@]}" many
	said 'bridge=libfabric .* events=[1-9]'
	run limited "$fabric" attach bridged last-thread
	run limited FI_MR_CACHE_MONITOR=disabled "$fabric" attach never-caches
	said "attach: .* monitor is off"
}

if use_peer ompi5; then
	in_libfabric "$peer" 2.6
	# This build knows the name and lacks the monitor, so it has no cache.
	protected FI_MR_CACHE_MONITOR=kdreg2 "$fabric" never-caches
fi
in_libfabric '' "$(pkg-config --modversion libfabric)"

echo "A provider that is a plug-in has a monitor of its own."
compile -shared -fPIC -o "$scratch/libverbs-1.12-fi.so" -x c /dev/null
protected LD_PRELOAD="$libs/libopal_memhooks_protect.so:$scratch/libverbs-1.12-fi.so" "$fabric" stock
said 'NOT protected: .* verbs provider is a plug-in'

echo "libfabric in a plug-in's private scope."
build_for_libfabric fabric.so '' -shared -fPIC "$here"/{scenarios,fake_component}.c
compile -o "$scratch/late" "$here/late.c" -ldl
run limited "$preload" "$scratch/late" "$scratch/fabric.so" no-extra bridged

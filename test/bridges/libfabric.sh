#!/usr/bin/env bash
# What needs no device: the monitor against a model of the cache, and its import by real libfabrics.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
need_component interpose
read -ra fabric <<<"$(pkg-config --cflags --libs libfabric)"
preload=LD_PRELOAD=$libs/libopal_memhooks_libfabric_preload.so
# Fewer rounds, since each may wait for the bridge's thread.
export FI_PROVIDER=shm BRIDGE_ROUNDS=2000

compile -shared -fPIC -o "$scratch/libfabric-model.so" "$here/fabric_model.c" "${fabric[@]/#-l*/-lc}"
build model "$here/fabric.c" "${fabric[@]/#-l*/-lc}" "$scratch/libfabric-model.so" -lopal_memhooks_libfabric
model=$scratch/model
run limited "$model" attach reuse told-soon bridged in-use two-caches growing many event-kinds threads precautions
said 'bridge=libfabric .* events=[1-9]'
run limited "$preload" "$model" bridged threads
if limited OMH_STRICT=1 "$model" attach never-caches >/dev/null 2>&1; then
	echo "Not tried in strict mode: userfaultfd is missing or denied."
else
	run limited OMH_STRICT=1 "$model" attach bridged outside-libc threads
fi
run limited OMH_MEMORY=interpose "$model" attach lose never-caches
run limited OMH_MEMORY=none "$model" attach never-caches
said 'attach: Operation not supported'
run limited MODEL_IS_OLD=1 "$preload" "$model" never-caches
said 'libfabric 1.13 is too old \(use 1.14 or later\)'
run limited MODEL_HAS_OPX=1 "$preload" "$model" never-caches
said 'libfabric keeps its monitor: .* opx provider .*FI_PROVIDER=\^opx'

# build_import FLAGS...
build_import() {
	compile -o "$scratch/import" "$here/import.c" "$@" -lopal_memhooks_libfabric -lopal_memhooks
}
refuses_a_racy_one() {
	run limited "$preload" "$scratch/import" too-new
	said 'libfabric keeps its monitor: .* may corrupt its cache .*before 2.6'
}

build_import "${fabric[@]}"
if pkg-config --atleast-version=2.6 libfabric; then
	refuses_a_racy_one
else
	run limited "$scratch/import" call
	run limited "$preload" "$scratch/import" preloaded
	said bridge=libfabric
	run limited FI_MR_CACHE_MONITOR=disabled "$preload" "$scratch/import" declined
	said 'libfabric keeps its monitor: FI_MR_CACHE_MONITOR names another'
fi
if [ -d "${PEERS:-/nonexistent}/ompi5" ]; then
	build_import -I"$PEERS/ompi5/include" -L"$PEERS/ompi5/lib" -Wl,-rpath,"$PEERS/ompi5/lib" -lfabric
	refuses_a_racy_one
else
	echo "Not tried in libfabric 2.6: run contrib/fetch-peers and configure --with-peers."
fi

#!/usr/bin/env bash
# The cache beneath verbs against a mock libibverbs, and what omh protect says of each kind of caller.
# shellcheck source=test/protect/common.sh
. "${top_srcdir:?}/test/protect/common.sh"
read -ra verbs <<<"$(pkg-config --cflags libibverbs)"
read -ra check <<<"$(pkg-config --cflags --libs check)"
mock=("${verbs[@]}" "$scratch/libibverbs.so.1")

"${compiler[@]}" -shared -fPIC -o libibverbs.so.1 "$here/mock_verbs.c" "${verbs[@]}" \
	-Wl,--version-script="$here/mock_verbs.map"
"${compiler[@]}" -o verbs "$here/verbs.c" "${mock[@]}" "${check[@]}"
LD_PRELOAD=$libs/libopal_memhooks_verbs_preload.so ./verbs

# Each of these programs has its main in a library of the same name.
"${compiler[@]}" -c -fPIC "$here/mock_runtime.c" "${verbs[@]}"
for name in plain uct_ib fabric mpi; do
	"${compiler[@]}" -shared -o "lib$name.so" mock_runtime.o "${mock[@]}"
	"${compiler[@]}" -o "$name" "$scratch/lib$name.so"
done

echo "A runtime whose own cache is off is served; one whose cache is on and unfed is not protected."
ends 0 env UCX_RCACHE_ENABLE=n omh protect ./uct_ib
printed "1 registered"
says_only ': protected: our cache served UCX beneath verbs, with 9 hits and 1 miss$'
ends 0 env FI_MR_CACHE_MONITOR=disabled omh protect --require --quiet ./fabric
printed "1 registered"
silent
ends 0 omh protect --quiet ./uct_ib
printed "10 registered"
says_only ': NOT protected: UCX registered memory, and no bridge reached its cache \(.+\)$'
ends 125 omh protect --require ./uct_ib
printed "10 registered"
ends 0 omh protect --strict ./fabric
says ': protected in strict mode: our cache served libfabric beneath verbs'

echo "The counts of a script's programs add up."
ends 0 env UCX_RCACHE_ENABLE=n omh protect sh -c './uct_ib; ./uct_ib; :'
says_only 'with 18 hits and 2 misses$'

echo "One program's strict mode does not speak for another's."
ends 0 omh protect --strict sh -c './fabric; OMH_STRICT=off ./fabric; :'
says_only ': protected: our cache served libfabric beneath verbs, with 18 hits'

echo "An old UCX is given no variable that it would warn of, for want of a device to read it."
"${compiler[@]}" -shared -fPIC -o libucp.so "$here/mock_ucp.c"
"${compiler[@]}" -o ucp "$scratch/libucp.so"
ends 0 omh protect --strict ./ucp
printed "cache=n methods=$([ ! -e /dev/infiniband ] || echo direct)"

echo "A feed counts only in its own process."
"${compiler[@]}" -shared -fPIC -o feed.so "$here/mock_feed.c" -I"$top_srcdir" \
	-I"$top_srcdir/opal_memhooks" "$libs/libbridge.a" -L"$libs" -lopal_memhooks
feed="LD_PRELOAD=\$LD_PRELOAD:./feed.so"
ends 0 omh protect sh -c "$feed ./uct_ib; :"
says_only ": protected: our hooks fed UCX's own cache$"
ends 0 omh protect sh -c "$feed ./uct_ib; ./uct_ib; :"
says_only ': NOT protected: UCX registered memory, and no bridge reached its cache'

echo "A plain program and an unknown MPI keep exact remote rights, unless they ask."
ends 0 omh protect ./plain
printed "10 registered"
says_only ': our cache was not used: it passed on every registration of the program$'
ends 0 omh protect ./mpi
printed "10 registered"
says_only ': NOT protected: this MPI calls verbs itself: .*OPAL_MEMHOOKS_VERBS_REMOTE=on\)$'
ends 125 omh protect --require sh -c './mpi'
printed ""
says_only ': NOT protected, so --require stops the job: this MPI'
ends 0 env OPAL_MEMHOOKS_VERBS_REMOTE=on omh protect --require ./mpi
printed "1 registered"

echo "With caching off, or a setting that went bad after omh had looked, every use registers."
ends 0 env UCX_RCACHE_ENABLE=n OMH_MEMORY=none omh protect ./uct_ib
printed "10 registered"
ends 0 omh protect env OMH_MAX_BYTES=lots ./plain
printed "10 registered"
says_only ': NOT protected: nothing is cached beneath verbs: OMH_MAX_BYTES=lots'

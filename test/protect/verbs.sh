#!/usr/bin/env bash
# What omh protect does to each kind of caller of verbs, and says of it, on a mock libibverbs.
# shellcheck source=test/protect/common.sh
. "${top_srcdir:?}/test/protect/common.sh"
read -ra verbs <<<"$(pkg-config --cflags libibverbs)"

"${compiler[@]}" -shared -fPIC -o libibverbs.so.1 "$here/mock_verbs.c" "${verbs[@]}" \
	-DMOCK_RDMA_CORE_28 -Wl,--version-script="$here/mock_verbs.map"
# Each of these programs has its main in a library of the same name.
"${compiler[@]}" -c -fPIC "$here/mock_runtime.c" "${verbs[@]}"
for name in plain uct_ib fabric mpi; do
	"${compiler[@]}" -shared -o "lib$name.so" mock_runtime.o "$scratch/libibverbs.so.1"
	"${compiler[@]}" -o "$name" "$scratch/lib$name.so"
done
remote=OPAL_MEMHOOKS_VERBS_REMOTE=on

echo "No cache is added to a program, or to a runtime whose cache is off."
ends 0 env "$remote" omh protect --require ./plain
printed "10 registered"
says_only ': cannot be stale: the program registered memory with no cache'
ends 0 env UCX_RCACHE_ENABLE=n omh protect --require --strict ./uct_ib
printed "10 registered"
says_only ': cannot be stale: UCX registered memory with no cache'
ends 0 env FI_MR_CACHE_MAX_COUNT=0 omh protect --require ./fabric
printed "10 registered"
says_only ': cannot be stale: libfabric registered memory with no cache'

echo "libibverbs may be private, as under Python, while its ways to register tail-call each other."
mkdir private
"${compiler[@]}" -O2 -shared -fPIC -o private/libibverbs.so.1 "$here/mock_verbs.c" "${verbs[@]}" \
	-Wl,--version-script="$here/mock_verbs.map"
"${compiler[@]}" -shared -o private/plugin.so mock_runtime.o "$scratch/private/libibverbs.so.1"
"${compiler[@]}" -o host "$here/verbs_host.c" -ldl
ends 0 omh protect ./host private/plugin.so
printed "10 registered"
ends 0 env "$remote" omh protect --verbs-cache ./host private/plugin.so
printed "1 registered"

echo "A cache that we cannot reach is left as it is, and --require stops its job."
for program in uct_ib mpi; do
	ends 0 omh protect --quiet --verbs-cache "./$program"
	printed "10 registered"
	says_only ': NOT protected: (UCX keeps its own cache|this MPI calls verbs itself).*\)'
	ends 125 omh protect --require "./$program"
	printed ""
done

echo "On request a runtime with no cache is served, and other callers keep exact remote rights."
ends 0 env UCX_RCACHE_ENABLE=n omh protect --verbs-cache ./uct_ib
printed "1 registered"
says_only ': protected: our cache served UCX beneath verbs, with 9 hits and 1 miss'
ends 0 omh protect --verbs-cache ./plain
printed "10 registered"
ends 0 env "$remote" omh protect --verbs-cache --require ./mpi
printed "1 registered"
ends 0 env "$remote" OMH_VERBS_CACHE=off omh protect ./plain
printed "10 registered"

echo "The cache's thread does not outlive a main thread that ends with pthread_exit."
ends 0 env "$remote" timeout -s KILL 60 omh protect --verbs-cache ./plain pthread_exit
printed "1 registered"

echo "With a bad setting, every use registers, and one line says why."
ends 0 env "$remote" OMH_MAX_BYTES=lots LD_PRELOAD="$libs/libopal_memhooks_verbs_preload.so" ./plain
printed "10 registered"
[[ $(<err) == 'opal_memhooks: nothing more is cached beneath verbs: OMH_MAX_BYTES=lots'* ]] ||
	fail "the setting is not named"

#!/usr/bin/env bash
# The UCX bridge, by call and preloaded, in the system's UCX or the one under the prefix given.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
need_component interpose
read -ra ucx <<<"$(pkg-config --cflags --libs ucx)"
[ $# = 0 ] || ucx=(-I"$1/include" -L"$1/lib" "-Wl,-rpath,$1/lib")
build rcache "$here/rcache.c" "${ucx[@]}" -lucs -lucm -lopal_memhooks_ucx
rcache=$scratch/rcache
preload=LD_PRELOAD=$libs/libopal_memhooks_ucx_preload.so
no_hooks=UCX_MEM_MMAP_HOOK_MODE=none
safety=(bridged edges in-use two-caches reuse growing event-kinds threads precautions)

run limited "$rcache" stock
silent_on opal_memhooks:

echo "Beside UCX's own hooks, which are its safety net."
run limited "$rcache" attach "${safety[@]}"
said 'bridge=ucx .* events=[1-9]'
run limited "$preload" "$rcache" "${safety[@]}"
said 'bridge=ucx .* events=[1-9]'
run limited OMH_MEMORY=none "$rcache" attach stock
said 'attach: Operation not supported'
run limited OMH_MEMORY=none "$preload" "$rcache" stock
said 'UCX has only its own hooks'
run limited OMH_MEMORY=interpose "$preload" "$rcache" lose stock

echo "As the only source. Without support there is no cache, and after its loss no hit."
run limited "$no_hooks" "$rcache" no-cache
run limited "$no_hooks" "$preload" "$rcache" "${safety[@]}"
run limited "$no_hooks" OMH_MEMORY=none "$preload" "$rcache" no-cache
run limited "$no_hooks" OMH_MEMORY=interpose "$preload" "$rcache" lose never-caches

echo "The outcome is recorded for a launcher, or else a shortfall is printed."
with_outcomes limited "$preload" "$rcache" bridged
said '^ucx of UCX: fed registered=1 .* why=$'
with_outcomes limited OMH_MEMORY=none "$preload" "$rcache" stock
said '^ucx of UCX: unprotected .* why=UCX has only its own hooks: .*omh info'
silent_on 'opal_memhooks: UCX'
with_outcomes limited OMH_MEMORY=interpose "$preload" "$rcache" lose
said '^ucx of UCX: unprotected .* why=.*displaced'
run limited OMH_STRICT=1 "$preload" "$rcache" growing
said 'OMH_STRICT does not reach .*omh protect --strict|UCX has only its own hooks'

echo "UCX in a plug-in's private scope, as under Python or Open MPI."
build rcache.so -shared -fPIC "$here/rcache.c" "${ucx[@]}" -lucs -lucm -lopal_memhooks_ucx
compile -o "$scratch/late" "$here/late.c" -ldl
run limited "$scratch/late" "$scratch/rcache.so" stock
run limited "$preload" "$scratch/late" "$scratch/rcache.so" bridged threads

echo "A process that never uses UCX is left alone."
run limited "$preload" cat /proc/self/maps >/dev/null
silent_on 'libuc[ms]|opal_memhooks:'

#!/usr/bin/env bash
# On Soft-RoCE in an emulated guest: the libfabric bridge in the verbs provider's real cache, and
# the bytes that Open MPI over UCX delivers with and without a bridge.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"

if [ $# = 0 ]; then
	need_component interpose
	read -ra fabric <<<"$(pkg-config --cflags --libs libfabric)"
	build verbs "$here/fabric.c" "$here/verbs_counter.c" -rdynamic -lopal_memhooks_libfabric "${fabric[@]}"
	need "${MPIRUN:-mpirun}"
	for module in mca_hook_omh libopal_memhooks_ucx_preload; do
		[ -f "$libs/$module.so" ] || skip "this build has no $module.so"
	done
	read -ra mpi_flags <<<"$(pkg-config --cflags --libs ompi-c)"
	compile -o "$scratch/one_sided" "$here/one_sided.c" "${mpi_flags[@]}"
	"$top_srcdir/test/softroce/run" bash "$here/softroce.sh" "$scratch"
	exit
fi

export FI_PROVIDER=verbs BRIDGE_ROUNDS=200
preload=LD_PRELOAD=$libs/libopal_memhooks_libfabric_preload.so
verbs=$1/verbs
run limited FI_MR_CACHE_MONITOR=memhooks "$verbs" stock
run limited "$verbs" attach reuse bridged in-use two-caches growing event-kinds threads precautions
said 'bridge=libfabric .* events=[1-9]'
run limited "$preload" "$verbs" bridged
run limited OMH_MEMORY=interpose "$preload" "$verbs" lose never-caches
run limited OMH_MEMORY=none "$preload" "$verbs" stock
unset FI_PROVIDER

program=$1/one_sided
over_ucx() {
	run mpi -np 2 --mca pml ucx --mca osc ucx --mca btl self --mca pml_ucx_tls any \
		--mca pml_ucx_devices any -x UCX_TLS=rc_verbs,ud_verbs,self -x UCX_NET_DEVICES=rxe0:1 \
		-x UCX_IB_GID_INDEX=0 "$@" "$program"
}
# fresh OPTIONS...
fresh() {
	over_ucx "$@"
	said 'corrupt puts: 0'
	silent_on 'corrupt puts: [1-9]'
}
find_components
over_ucx
said 'corrupt puts: [1-9]'
fresh -x LD_PRELOAD="$libs/libopal_memhooks_ucx_preload.so"
fresh "${bridge[@]}"
fresh "${bridge[@]}" --mca memory omh --mca hook ^omh
echo "PASS: the bridges, on Soft-RoCE"

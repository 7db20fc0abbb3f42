#!/usr/bin/env bash
# On Soft-RoCE in an emulated guest: the bytes that Open MPI over UCX delivers by one-sided calls,
# stock and with each way of loading us by hand.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"

if [ $# = 0 ]; then
	need "${MPIRUN:-mpirun}"
	for module in mca_hook_omh libopal_memhooks_ucx_preload; do
		[ -f "$libs/$module.so" ] || skip "this build has no $module.so"
	done
	read -ra mpi_flags <<<"$(pkg-config --cflags --libs ompi-c)"
	compile -o "$scratch/one_sided" "$here/one_sided.c" "${mpi_flags[@]}"
	"$top_srcdir/test/softroce/run" bash "$here/softroce.sh" "$scratch"
	exit
fi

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

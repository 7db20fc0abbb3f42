# shellcheck shell=bash
# Three stacks that register memory on Soft-RoCE. Each runs its arguments on two ranks, in the guest.
# shellcheck disable=SC2034 # for whoever sources this
stacks=(openmpi_ucx mpich_ucx mpich_libfabric)
over_ucx=(UCX_TLS='rc_verbs,ud_verbs,self' UCX_NET_DEVICES=rxe0:1 UCX_IB_GID_INDEX=0 UCX_RNDV_THRESH=16k)

openmpi_ucx() {
	mpi -np 2 --mca pml ucx --mca osc ucx --mca btl self --mca mtl '^ofi,psm,psm2' \
		--mca pml_ucx_tls any --mca pml_ucx_devices any env "${over_ucx[@]}" "$@"
}

mpich() {
	MPIR_CVAR_NOLOCAL=1 timeout 150 "$PEERS/mpich/bin/mpiexec" -launcher fork -iface lo -np 2 env "$@"
}

# In MPI_Finalize, a rank can wait for ever to disconnect from one that has gone: MPICH 5.0 has a
# barrier before that step, and none after it. So a run that times out is tried once more.
mpich_ucx() {
	local run=(mpich MPIR_CVAR_CH4_NETMOD=ucx "${over_ucx[@]}" "$@") status=0
	"${run[@]}" >first || status=$?
	if [ "$status" = 124 ]; then
		echo "It timed out, having printed: $(<first)" >&2
		"${run[@]}"
	else
		cat first && return "$status"
	fi
}

# The default queues are more than the guest has room for.
mpich_libfabric() {
	mpich MPIR_CVAR_CH4_NETMOD=ofi 'FI_PROVIDER=verbs;ofi_rxm' FI_UNIVERSE_SIZE=2 \
		FI_OFI_RXM_{TX,RX}_SIZE=64 FI_OFI_RXM_MSG_{TX,RX}_SIZE=32 "$@"
}

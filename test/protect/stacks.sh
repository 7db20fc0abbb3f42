# shellcheck shell=bash
# MPI stacks that register memory on Soft-RoCE. Each runs its arguments on two ranks, in the guest,
# and gives 124 if they take too long. None sets a threshold: the runtime chooses its protocols.
# shellcheck disable=SC2034 # for whoever sources this
stacks=(openmpi_ucx openmpi_libfabric mpich_ucx mpich_libfabric)
over_ucx=(UCX_TLS='rc_verbs,ud_verbs,self' UCX_NET_DEVICES=rxe0:1 UCX_IB_GID_INDEX=0)
# The default queues are more than the guest has room for.
over_libfabric=('FI_PROVIDER=verbs;ofi_rxm' FI_UNIVERSE_SIZE=2 FI_OFI_RXM_{TX,RX}_SIZE=64
	FI_OFI_RXM_MSG_{TX,RX}_SIZE=32)
: "${MPI_TIMEOUT:=240}"

openmpi_ucx() {
	mpi -np 2 --mca pml ucx --mca osc ucx --mca btl self --mca mtl '^ofi,psm,psm2' \
		--mca pml_ucx_tls any --mca pml_ucx_devices any env "${over_ucx[@]}" "$@"
}

openmpi_libfabric() {
	mpi -np 2 --mca pml cm --mca mtl ofi --mca btl self --mca osc pt2pt \
		--mca mtl_ofi_provider_include 'verbs;ofi_rxm' env "${over_libfabric[@]}" "$@"
}

mpich() {
	MPIR_CVAR_NOLOCAL=1 timeout "$MPI_TIMEOUT" "$PEERS/mpich/bin/mpiexec" -launcher fork -iface lo \
		-np 2 env "$@"
}

# In MPI_Finalize, a rank can wait for ever to disconnect from one that has gone: MPICH 5.0 has a
# barrier before that step, and none after it. So callers try a run that timed out once more.
mpich_ucx() {
	mpich MPIR_CVAR_CH4_NETMOD=ucx "${over_ucx[@]}" "$@"
}

mpich_libfabric() {
	mpich MPIR_CVAR_CH4_NETMOD=ofi "${over_libfabric[@]}" "$@"
}

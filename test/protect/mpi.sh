#!/usr/bin/env bash
# A real MPI program under omh protect and omh env, with each launcher that is here: one line for
# the job, and no noise. MPIS chooses among system, ompi5 and mpich.
# shellcheck source=test/protect/common.sh
. "${top_srcdir:?}/test/protect/common.sh"
need "${MPIRUN:-mpirun}"
demo=$top_srcdir/contrib/omh/protect/demo
right='400 puts, 0 with wrong bytes'
idle=', 2 ranks]: nothing registered memory'
shared=(-np 2 --mca pml ob1 --mca btl 'self,vader' --mca osc rdma --mca mtl '^ofi,psm,psm2')

with_env() {
	(eval "$(omh env)" && "$@")
}

open_mpi() {
	ends 0 timeout 300 "$demo" omh ./example
	sed -i '/fi_av_remove failed/d' err # as stock 5.0 says over sockets
	grep -qx "$right" out || fail "the puts went wrong"
	says_only ', 2 ranks]: protected: our cache served Open MPI, with [1-9][0-9]{2,} hits'
	ends 0 with_env mpi "${shared[@]}" ./example
	printed "$right"
	says_only "$idle"
}

# Only for 4.1: mpirun 5.0 can hang when a rank exits while the others start.
open_mpi_stops() {
	# As in a container whose glibc is too old for the bridge library.
	local old=(env "LD_PRELOAD=$scratch/old/libopal_memhooks_protect.so")
	mkdir old
	cp "$libs/libopal_memhooks_protect.so" old
	ends 0 "${old[@]}" timeout 300 "$demo" omh ./example
	grep -qx "$right" out || fail "the puts went wrong"
	says_only ', 2 ranks]: NOT protected: Open MPI .*libopal_memhooks_bridge'
	ends 125 "${old[@]}" OPAL_MEMHOOKS_REQUIRE=on timeout 300 "$demo" omh ./example
	says 'stops the job: Open MPI'
	echo "A warning that every rank has cause for is given once."
	ends 0 env OMH_MEMORY=none timeout 300 "$demo" omh ./example
	[ "$(grep -c '^opal_memhooks: releases cannot all be seen' err)" = 1 ] || fail "not one warning"
	ends 127 mpi -np 2 omh protect ./missing
	says 'cannot run ./missing'
}

hydra() {
	timeout 300 "$PEERS/mpich/bin/mpiexec" -launcher fork -iface lo -np 2 "$@"
}

mpich() {
	ends 0 hydra env MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo \
		sh -c 'omh protect --require ./example; exit'
	printed "$right"
	says_only "$idle"
	ends 127 hydra omh protect ./missing
	says 'cannot run ./missing'
}

for name in ${MPIS:-system ompi5 mpich}; do
	if [ "$name" != system ] && [ ! -d "${PEERS:-/nonexistent}/$name" ]; then
		echo "SKIP: $name is missing: run contrib/fetch-peers and configure --with-peers"
		continue
	fi
	build_with "$name" example "$top_srcdir/contrib/omh/protect/example.c"
	case $name in
	system)
		open_mpi
		open_mpi_stops
		;;
	ompi5) MPIRUN=$PEERS/ompi5/bin/mpirun open_mpi ;;
	mpich) mpich ;;
	esac
done

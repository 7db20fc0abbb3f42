#!/usr/bin/env bash
# Open MPI's registration cache, stock and ours: medians of ROUNDS (15) interleaved runs.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
export LC_ALL=C OPAL_MEMHOOKS_REPORT=off
rounds=${ROUNDS:-15}
[[ $rounds =~ ^[1-9][0-9]{0,2}$ ]] || fail "ROUNDS must be a number from 1 to 999"
need "${MPIRUN:-mpirun}"
need_ompi_headers
find_components
compile -O2 -o "$scratch/speed" "$here"/{hit_speed,grdma,stamps}.c "${headers[@]}" "${mpi_libs[@]}" -lopen-pal
compile -O2 -o "$scratch/puts" "$here/put_speed.c" "${headers[@]}" "${mpi_libs[@]}"

# sample MODE COMMAND...: a run that stalls costs a sample. Stock grdma can, beside a second thread,
# and so can the puts on a busy machine, stock or not.
sample() {
	local status=0
	MPI_TIMEOUT=30 "${@:2}" | sed "s/^/$1|/" || status=$?
	[ "$status" = 0 ] || echo "A $1 run failed with $status: ${*:2}" >&2
	[ "$status" = 0 ] || [ "$1" = stock ] || [ "$2/$status" = mpi_over_ofi/124 ]
}

# measure MODE OPTIONS...
measure() {
	sample "$1" mpi_alone "${@:2}" "$scratch/speed" 10 releases
	# Only then does the hook component stay subscribed.
	sample "$1" mpi_alone "${@:2}" -x LD_PRELOAD=libfabric.so.1 "$scratch/speed" 10 releases |
		sed -n 's/|Release of other memory/&, with libfabric loaded/p'
	sample "$1" mpi_over_ofi "${@:2}" "$scratch/puts"
}
# The row of puts means something only if they look their sources up.
OPAL_MEMHOOKS_REPORT=on sample ours mpi_over_ofi "${bridge[@]}" "$scratch/puts" >"$scratch/output" 2>&1
said 'bridge=ompi-rcache .* hits=[0-9]{4}|failed with 124'

for ((round = 0; round < rounds; round++)); do
	measure stock
	measure ours "${bridge[@]}"
done >"$scratch/times"

compare_times "$scratch/times"

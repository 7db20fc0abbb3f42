#!/usr/bin/env bash
# omh check on unmodified programs: it finds nothing and changes no result, what it says it did not
# see, and what it adds to their processor time, as the median ratio of ROUNDS pairs of runs. On
# MPICH, omh run also sees as many messages as mpi4py and PETSc count themselves. APPLICATIONS
# chooses among them; "pending" is the cost of ten times the pending requests. MPICH_FC is a
# compiler that can read the Fortran modules of the fetched MPICH.
# shellcheck source=test/check/common.sh
. "${top_srcdir:?}/test/check/common.sh"
# shellcheck source=test/bridges/applications/launch.sh
. "$top_srcdir/test/bridges/applications/launch.sh"
need "${MPIRUN:-mpirun}"
cd "$scratch"
export MPIR_CVAR_ENABLE_HEAVY_YIELD=1 OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 TIMEFORMAT='%U %S'

# seconds COMMAND...: the processor time of both ranks, with omh's own.
seconds() {
	rm -f hpccoutf.txt
	{ time mpi -np 2 "$@" >output 2>&1; } 2>timing || fail "$*: $(tail -n 40 output)"
	awk '{ print $1 + $2 }' timing
}

result() {
	case $1 in
	hpcc | lammps | mpi4py) application_result "$1" output ;;
	*fortran | h5py) grep '^digest ' output ;;
	esac
}

# Polling ranks burn the time that they wait, so a busy machine makes the ratios noisy.
measure() {
	local name=$1 round stock checked
	shift
	for ((round = 0; round < ${ROUNDS:-5}; round++)); do
		stock=$(seconds "$@")
		result "$name" >stock.result
		checked=$(seconds "$omh" check -- "$@")
		grep -q '^omh check: no finding' output || fail "$name: $(tail -n 40 output)"
		result "$name" | diff stock.result - >&2 || fail "$name has another result"
		awk "BEGIN { print $checked / $stock, $stock, $checked }"
	done >ratios
	grep -E '^omh check|^  not seen|^ {14}[a-zC]' output
	sort -n ratios | awk -v name="$name" '{ ratio[NR] = $1; stock[NR] = $2 } END {
		printf "%s: %.2fx (%.2f to %.2f), of %.1f s\n", name, ratio[int((NR + 1) / 2)],
			ratio[1], ratio[NR], stock[int((NR + 1) / 2)] }'
}

same_counts() {
	local rank seen
	mpi -np 2 "$omh" run -o "$1.%r.trace" "$peer/bin/python" "$here/counts.py" "$1" 50
	for rank in 0 1; do
		seen=$(grep -c '^buffer.*size:32768,' "$1.$rank.trace" || true)
		echo "$1, rank $rank: it counted $(<counted.$rank), and the trace has $seen"
		[ "$seen" = "$(<counted.$rank)" ] || fail "the counts differ"
	done
}

# fortran NAME COMPILER...
fortran() {
	"${@:2}" -g -o halo
	measure "$1" ./halo
	report 1 "$omh" check --json -- "${launch[@]}" -np 1 ./halo early
	found released-in-use proof free "$(grep -n 'at early' "$here/halo.f90" | cut -d: -f1)"
}

pending() {
	local size
	mpicc -O2 -o pending "$here/pending.c"
	for size in '40 '{3000,30000,300000} '9000 '{300,3000,30000}; do
		# shellcheck disable=SC2086 # two arguments
		echo "${size#* } pending, of ${size% *} bytes: $(mpi -np 1 ./pending $size) s stock," \
			"$(mpi -np 1 "$omh" check ./pending $size 2>/dev/null) s checked"
	done
}

for name in ${APPLICATIONS:-pending lammps hpcc mpi4py h5py fortran mpich-fortran mpich-mpi4py mpich-petsc}; do
	if [ "$name" = pending ]; then
		pending
	elif [[ $name == fortran ]] && command -v gfortran >/dev/null; then
		fortran fortran mpifort "$here/halo.f90"
	elif [[ $name == mpich-fortran && -d $peer && -n ${MPICH_FC:-} ]]; then
		MPIRUN=$peer/bin/mpiexec.gforker fortran "$name" "$MPICH_FC" "$here/halo.f90" \
			-I"$peer/include" -L"$peer/lib" -Wl,-rpath,"$peer/lib" -lmpifort -lmpi
	elif [[ $name == h5py && -d /usr/lib/python3/dist-packages/h5py/_debian_h5py_mpi ]]; then
		measure h5py /usr/bin/python3 "$here/parallel_h5.py"
	elif [[ $name == mpich-[mp]* && -x $peer/bin/python ]]; then
		MPIRUN=$peer/bin/mpiexec.gforker same_counts "${name#mpich-}"
		MPIRUN=$peer/bin/mpiexec.gforker measure "$name" "$peer/bin/python" "$here/counts.py" \
			"${name#mpich-}" 2000
	elif [[ $name == @(mpich-*|fortran|h5py) || -n $(application_missing "$name") ]]; then
		echo "SKIP: $name is not installed"
	else
		application_prepare "$name"
		measure "$name" "${application_command[@]}"
	fi
done

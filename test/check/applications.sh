#!/usr/bin/env bash
# omh check on unmodified programs: it finds nothing, and what it adds to their processor time, as
# the median ratio of ROUNDS pairs of runs. On MPICH, omh run also sees as many messages as mpi4py
# and PETSc count themselves. APPLICATIONS chooses among them.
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

# Polling ranks burn the time that they wait, so a busy machine makes the ratios noisy.
measure() {
	local name=$1 round stock checked
	shift
	for ((round = 0; round < ${ROUNDS:-5}; round++)); do
		stock=$(seconds "$@")
		checked=$(seconds "$omh" check -- "$@")
		grep -q '^omh check: no finding' output || fail "$name: $(tail -n 40 output)"
		awk "BEGIN { print $checked / $stock, $stock, $checked }"
	done >ratios
	grep '^omh check' output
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

for name in ${APPLICATIONS:-lammps hpcc mpi4py mpich-mpi4py mpich-petsc}; do
	if [[ $name == mpich-* && -x $peer/bin/python ]]; then
		MPIRUN=$peer/bin/mpiexec.gforker same_counts "${name#mpich-}"
		MPIRUN=$peer/bin/mpiexec.gforker measure "$name" "$peer/bin/python" "$here/counts.py" \
			"${name#mpich-}" 2000
	elif [[ $name == mpich-* || -n $(application_missing "$name") ]]; then
		echo "SKIP: $name is not installed"
	else
		application_prepare "$name"
		measure "$name" "${application_command[@]}"
	fi
done

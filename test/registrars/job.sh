# shellcheck shell=bash
# Sourced by the tests of omh-transfer.
# shellcheck source=test/common.sh
. "${top_srcdir:?run this through make check}/test/common.sh"
need "${MPIRUN:-mpirun}"
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
transfer=$top_builddir/omh-transfer
output=$scratch/output

# attempt MPIRUN_ARGUMENTS...: leaves what it printed in $output, and shows it.
attempt() {
	echo "--- mpirun $*"
	mpi "$@" 2>&1 | tee "$output"
}

# job OPTIONS...: it sleeps by itself, and on a busy host each yield in MPI costs a time slice.
job() {
	attempt -np 2 env OMPI_MCA_mpi_yield_when_idle=0 "$transfer" "$@" ||
		fail "the job ended with status $?"
}

said() {
	grep -Eq -- "$1" "$output" || fail "the job did not say: $1"
}

# refused STATUS PATTERN MPIRUN_ARGUMENTS...
refused() {
	local status=0
	attempt "${@:3}" || status=$?
	[ "$status" = "$1" ] || fail "the job ended with status $status, not $1"
	said "$2"
}

# cell MODE COLUMN: a count from the table.
cell() {
	awk -v mode="$1" -v name="$2" '$1 == "mode" { for (i = 2; i <= 5; i++) at[$i] = i + 1 }
		$1 " " $2 == mode { print $(at[name]) }' "$output"
}

# expect MODE COLUMN COMPARISON NUMBER
expect() {
	test "$(cell "$1" "$2")" "$3" "$4" || fail "$1: $2 should be $3 $4"
}

# Where nothing can be cached, the checks of hits and staleness would prove nothing.
need_caching() {
	! grep -q 'kept nothing' "$output" || skip "releases cannot be seen on this machine"
}

expect_fresh_hits() {
	expect 'no cache' corrupt -eq 0
	expect 'no cache' hits -eq 0
	expect 'this cache' corrupt -eq 0
	need_caching
	expect 'this cache' hits -gt "$(cell 'this cache' misses)"
	expect 'this cache' invalidations -gt 0
}

# The words that run a command under a locked-memory limit, in KiB, that binds root too.
limited() {
	[ "$(id -u)" != 0 ] || echo setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock
	echo prlimit --memlock=$(($1 * 1024))
}

# lose_rank RANK SIGNAL PATTERN OPTIONS...: signals a rank of a long job, which must then fail.
# The rank's parent outlives it, so that mpirun cannot end the job on the other rank's behalf.
lose_rank() {
	local victim=$1 signal=$2 launcher status=0
	rm -f "$output"
	# shellcheck disable=SC2016
	attempt -np 2 bash -c 'rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}
		[ "$rank" = "$1" ] || exec "${@:3}"
		"${@:3}" & echo $! >"$2"; wait; exec sleep 600' - "$victim" "$scratch/pid" \
		"$transfer" --rounds 100000 "${@:4}" &
	launcher=$!
	until grep -sq '^Transport' "$output"; do
		kill -0 "$launcher" || fail "the job did not start"
		sleep 0.2
	done
	kill "-$signal" "$(<"$scratch/pid")"
	wait "$launcher" || status=$?
	kill -KILL "$(<"$scratch/pid")" 2>/dev/null || true
	[[ $status != 0 && $status != 124 ]] || fail "the job ended with status $status"
	said "$3"
}

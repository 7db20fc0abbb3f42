#!/usr/bin/env bash
# omh-functionality passes on four ranks, and fails clearly when any one of them cannot see releases.
# shellcheck source=test/common.sh
. "${top_srcdir:?run this through make check}/test/common.sh"
program=$top_builddir/omh-functionality
[ -x "$program" ] || skip "omh-functionality was not built: it needs MPI"
need "${MPIRUN:-mpirun}"

# run STATUS MPIRUN_ARGUMENTS...
run() {
	local expected=$1 status=0
	shift
	mpi "$@" >"$scratch/table" || status=$?
	cat "$scratch/table"
	[ "$status" = "$expected" ] || fail "exit status $status, not $expected, from mpirun $*"
	[ "$(grep -c '^check  *result' "$scratch/table")" = 1 ] || fail "not exactly one table"
}

shows() {
	grep -Eq "$1" "$scratch/table" || fail "no line of the table matches: $1"
}

run 1 -np 4 env OMH_MEMORY=none "$program"
shows '^components +FAIL +0/4 .*no memory component sees every release with OMH_MEMORY=none'
shows '^munmap +FAIL +0/4 .*nothing was reported'
shows '^cache invalidation +FAIL +0/4 .*nothing is cached'
shows '^FAILED'

run 0 -np 4 "$program"
for check in components 'big free' munmap 'realloc, shrinking' 'allocation events' unsubscribing \
	'cache invalidation'; do
	shows "^$check +pass +4/4 "
done
shows '^cache invalidation .*(through pinned pages|pages were not pinned: .)'
shows '^PASSED on 4 ranks'

run 1 -np 2 "$program" : -np 1 env OMH_MEMORY=none "$program" : -np 1 env OMH_STRICT=maybe "$program"
shows '^components +FAIL +2/4 +rank 2 on '
shows '^munmap +FAIL +2/4 +rank 2 on '

"$program" --help | grep -q '^usage' || fail "--help shows no usage"
status=0
"$program" --bogus || status=$?
[ "$status" = 2 ] || fail "an unknown argument gave exit status $status"

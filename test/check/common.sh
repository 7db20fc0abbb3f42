# shellcheck shell=bash
# What the tests of omh check share.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need jq
# shellcheck disable=SC2034 # for whoever sources this
omh=$top_builddir/omh here=$top_srcdir/test/check peer=${PEERS:-/nonexistent}/mpich

# report STATUS COMMAND...: runs a command that prints JSON, for expect and found.
report() {
	local wanted=$1 status=0
	shift
	"$@" >"$scratch/report" 2>"$scratch/errors" || status=$?
	[ $status = "$wanted" ] || fail "$* gave $status: $(cat "$scratch/report" "$scratch/errors")"
}

# expect CONDITION: of the first document.
expect() {
	jq -es ".[0] | $1" "$scratch/report" >/dev/null || fail "not true: $1, in $(cat "$scratch/report")"
}

# line FILE MARK: the number of the line that has the comment "at MARK".
line() {
	grep -n "/\* at $2 \*/" "$here/$1" | cut -d: -f1
}

# found KIND CERTAINTY ROUTE LINE [CONDITION]: there is exactly one such finding. LINE may be null.
found() {
	expect "[.findings[] | select(.kind == \"$1\" and .certainty == \"$2\" and
		(.release | (.route | contains(\"$3\")) and .stack[0].line == $4))] |
		length == 1 and (.[0] | ${5:-true})"
}

# The launcher as a command, to put inside omh check.
# shellcheck disable=SC2034
launch=(bash -c "$(declare -f mpi); mpi \"\$@\"" mpi)
export MPIR_CVAR_ENABLE_HEAVY_YIELD=1

need_lines() {
	readelf -d "$top_builddir"/.libs/omh | grep -q libdw || skip "omh was built without libdw"
}

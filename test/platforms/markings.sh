# shellcheck shell=bash
# One unmarked assembly file costs a whole library its control-flow protection, and nothing warns.
# make check-matrix checks the linked libraries, and runs them with the protections on.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need readelf
checked=0

# expect CPU MARKINGS FLAG...
expect() {
	local compiler=$1-linux-gnu-gcc source found
	if ! command -v "$compiler" >/dev/null; then
		echo "SKIP: $1, since $compiler is not installed"
		return
	fi
	while read -r source; do
		"$compiler" "${@:3}" -I"$top_srcdir/opal_memhooks" -c "$source" -o "$scratch/object.o"
		found=$(readelf -n "$scratch/object.o" | sed -n 's/.* feature: //p')
		# An older readelf has no name for GCS.
		[ "${found/<unknown: 4>/GCS}" = "$2" ] || fail "with ${*:3}, $source is marked '$found', not '$2'"
		checked=$((checked + 1))
	done < <(find "$top_srcdir"/{opal_memhooks,components,contrib} -path "*/arch/$1/*.S")
}

expect x86_64 'IBT, SHSTK' -fcf-protection
expect aarch64 '' -mbranch-protection=none
expect aarch64 BTI -mbranch-protection=bti
expect aarch64 'BTI, PAC, GCS' -mbranch-protection=standard -D__ARM_FEATURE_GCS_DEFAULT=1
[ $checked != 0 ] || skip "there is no compiler for x86-64 or aarch64"

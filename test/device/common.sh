# shellcheck shell=bash
# Sourced by the device tests: how to run a column of the route table on a model driver.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
built=$top_builddir/test/device
models=$built/models/.libs

# column VENDOR VARIANT: prints it, with the runtime from $libraries or else the model.
column() {
	LD_LIBRARY_PATH=${libraries:-$models} "$built/column" "$@"
}

# expect VENDOR VARIANT OUTCOME [PATTERN]: every route has that outcome, but for those that match
# the pattern, which are uncached.
expect() {
	local route outcome wanted rows=0
	column "$1" "$2" >"$scratch/column" || exit
	while IFS='|' read -r route outcome; do
		wanted=$3
		[[ ! $route =~ ${4:-^$} ]] || wanted=uncached
		# The add-on's own reference keeps the old memory alive.
		[[ $route != hsa_shut_down || $2 = deaf ]] || wanted+=": the address was not reused"
		if [[ -n ${VRAM_NEWER:-} && $route =~ ^zeMemFree(Ext)?$ ]]; then
			wanted="${wanted/stale/fresh}: the driver gave the same pages again"
		fi
		[ "$outcome" = "$wanted" ] || fail "$1, $2: $route is $outcome, not $wanted"
		rows=$((rows + 1))
	done <"$scratch/column"
	[ "$rows" -ge 7 ] || fail "$1, $2: only $rows routes ran"
	echo "$1, $2: $rows routes are as expected"
}

# check_vendor VENDOR: its three columns.
check_vendor() {
	expect "$1" device fresh 'managed|Async|Pool[TD]|vmem|ipc_memory|shared'
	expect "$1" host uncached
	expect "$1" deaf stale
}

#!/usr/bin/env bash
# The route table against each memory component of this build, and each combination of them.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
export ROUTES_PLUGIN=$top_builddir/.libs/routes_plugin.so
cd "$top_builddir/test/components"

combinations=()
for component in patcher interpose ptmalloc uffd; do
	if ! report=$(OMH_MEMORY=$component timeout 60 ./report 2>&1) ||
		! grep -q "^$component on" <<<"$report"; then
		# These two need nothing of the machine.
		[[ $component != interpose && $component != ptmalloc ]] || fail "$report"
		echo "SKIP: every combination with $component: $report"
		continue
	fi
	for others in "${combinations[@]}"; do
		combinations+=("$others,$component")
	done
	combinations+=("$component")
done

status=0
for OMH_MEMORY in "${combinations[@]}"; do
	export OMH_MEMORY
	SUITE_LISTENS=1 timeout 600 ./suite 2>/dev/null || status=1
	timeout 600 ./suite 2>/dev/null || status=1
done
exit "$status"

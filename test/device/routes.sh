#!/usr/bin/env bash
# Every device route on each vendor's model: never stale, and stale without the defence.
# shellcheck source=test/device/common.sh
. "${top_srcdir:?}/test/device/common.sh"
for vendor in cuda rocm ze; do
	check_vendor "$vendor"
done

#!/usr/bin/env bash
# Every device route on each vendor's model: never stale, and stale without the defence.
# shellcheck source=test/device/common.sh
. "${top_srcdir:?}/test/device/common.sh"
for vendor in cuda rocm ze; do
	check_vendor "$vendor"
done
echo "With ROCm 7 and Intel's Xe2:"
export VRAM_NEWER=1
check_vendor rocm
check_vendor ze

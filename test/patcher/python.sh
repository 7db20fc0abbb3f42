#!/usr/bin/env bash
# The library is loaded late, into a running Python: see late.py.
# shellcheck source=test/patcher/common.sh
. "${top_srcdir:?}/test/patcher/common.sh"

for python in python3 /usr/bin/python3; do
	"$python" -c 'import numpy' 2>/dev/null || continue
	timeout 300 "$python" -B "$here/late.py" "$top_builddir/.libs/libopal_memhooks.so" \
		"$top_builddir/.libs/libopal_memhooks_null.so"
	exit
done
skip "no Python has NumPy"

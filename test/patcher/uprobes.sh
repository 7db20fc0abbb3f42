#!/usr/bin/env bash
# A profiler's probes on libc's memory functions come and go, and the patches stay whole.
# shellcheck source=test/patcher/common.sh
. "${top_srcdir:?}/test/patcher/common.sh"

meddler=load=$modules/meddler.so

if [ "$(uname -m)" = x86_64 ]; then
	echo "A model of a uprobe."
	OMH_NO_SURVEY=meddler OMH_TRUST=meddler \
		story 0 init "$meddler" call=add_breakpoint hold call=remove_breakpoint calls free
fi

# Of a copy, so that no other process has the file that is probed.
echo "Real uprobes."
cp "$(ldd "${steps[0]}" | awk '$1 == "libc.so.6" { print $3 }')" "$scratch/"
export LD_LIBRARY_PATH=$scratch${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
status=0
"${steps[@]}" "$meddler" call=add_uprobes || status=$?
[ $status != 77 ] || skip "this kernel lacks uprobes, or this user may not set them"
story 0 init "$meddler" call=add_uprobes calls free trim call=remove_uprobes calls free trim

#!/usr/bin/env bash
# On Soft-RoCE in an emulated guest: the bytes that three MPI stacks deliver, stock and protected.
# STACKS chooses among those of stacks.sh.
# shellcheck source=test/protect/common.sh
. "${top_srcdir:?}/test/protect/common.sh"
# shellcheck source=test/protect/stacks.sh
. "$here/stacks.sh"

if [ $# = 0 ]; then
	need "${MPIRUN:-mpirun}"
	need_peer mpich
	sources=("$here/stale.c" "$top_srcdir/opal_memhooks/base/arch/x86_64/syscall.S")
	build_with system openmpi "${sources[@]}"
	build_with mpich mpich "${sources[@]}"
	"$top_srcdir/test/softroce/run" bash "$here/softroce.sh" "$scratch"
	exit
fi

hits='with [1-9][0-9]+ hits'
for stack in ${STACKS:-${stacks[*]}}; do
	program=$1/${stack%_*}
	ends 0 "$stack" "$program"
	grep -Eq '^libc=0 syscall=[1-9]' out || fail "stock $stack is not stale, so this shows nothing"

	ends 0 "$stack" omh protect --require -- "$program"
	grep -q '^libc=0 syscall=0 ' out || fail "$stack is stale under omh protect"
	if [ "$stack" = mpich_libfabric ]; then
		says ", 2 ranks]: protected: our cache served libfabric beneath verbs, $hits"
	else
		says ", 2 ranks]: protected: our hooks fed UCX's own cache"
	fi

	ends 0 "$stack" omh protect --strict --require -- "$program"
	printed 'libc=0 syscall=0 inline=0 ftruncate=0'
	says ", 2 ranks]: protected in strict mode: our cache served .* beneath verbs, $hits"
done
echo "PASS: omh protect, on Soft-RoCE"

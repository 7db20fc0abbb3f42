#!/usr/bin/env bash
# On Soft-RoCE in an emulated guest: the bytes that four MPI stacks deliver, stock and under omh
# protect with no option. STACKS chooses among those of stacks.sh.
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

# job STACK COMMAND...: see mpich_ucx for why it may need a second try.
job() {
	"$@" >first || { [ "$?:$1" = 124:mpich_ucx ] && "$@" >first; } || return
	cat first
}

check_stack() {
	local program=$2/${1%_*} corrupt prevented
	ends 0 job "$1" "$program"
	grep -Eq '^libc=0 syscall=[1-9]' out || fail "stock $1 is not stale, so this shows nothing"
	corrupt=$(($(sed 's/[a-z]*=/+/g' out)))

	ends 0 job "$1" omh protect --require -- "$program"
	printed 'libc=0 syscall=0 inline=0 ftruncate=0'
	says ", 2 ranks]: protected: .*guarded .* cache, with [1-9][0-9]+ hits"
	prevented=$(sed -En 's/.*prevented at least ([0-9]+) .*/\1/p' err)
	((0 < ${prevented:-0} && prevented <= corrupt)) ||
		fail "it claims to have prevented ${prevented:-none} of $corrupt corrupt messages"
}

# One stack's failure does not hide the others'.
status=0
for stack in ${STACKS:-${stacks[*]}}; do
	check_stack "$stack" "$1" &
	wait $! || status=1
done
[ "$status" = 0 ] || fail "omh protect, on Soft-RoCE"
echo "PASS: omh protect, on Soft-RoCE"

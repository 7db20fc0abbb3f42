#!/usr/bin/env bash
# A hit in UCX and in libfabric, stock and guarded: medians of ROUNDS (15) interleaved runs.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
export LC_ALL=C OPAL_MEMHOOKS_REPORT=off UCX_TLS=self,tcp UCX_NET_DEVICES=lo
rounds=${ROUNDS:-15}
[[ $rounds =~ ^[1-9][0-9]{0,2}$ ]] || fail "ROUNDS must be a number from 1 to 999"
declare -A titles

# add PROGRAM TITLE BUILDER PREFIX SOURCE...
add() {
	"$3" "$1" "$4" -O2 "$here/hit_speed.c" "${@:5}"
	titles[$1]=$2
}
add ucs "UCX $(pkg-config --modversion ucx), ucs_rcache_get" build_for_ucx '' "$here/rcache.c"
add fabric "libfabric $(pkg-config --modversion libfabric), fi_mr_reg" build_for_libfabric ''
if use_peer ucx; then
	add ucs-peer 'UCX 1.22, ucs_rcache_get' build_for_ucx "$peer" "$here/rcache.c"
	add ucp-peer 'UCX 1.22, ucp_mem_map' build_for_ucx "$peer" "$here/ucp.c"
fi
if use_peer ompi5; then
	add fabric-peer 'libfabric 2.6, fi_mr_reg' build_for_libfabric "$peer"
fi

for ((round = 0; round < rounds; round++)); do
	for program in "${!titles[@]}"; do
		limited "$scratch/$program" 1 | sed "s/^/stock|${titles[$program]}: /"
		limited LD_PRELOAD="$libs/libopal_memhooks_protect.so" "$scratch/$program" 1 2>"$scratch/output" |
			sed "s/^/ours|${titles[$program]}: /"
		said 'we guarded .* with [0-9]{5,} hits and 1000 misses'
	done
done >"$scratch/times"
compare_times "$scratch/times"

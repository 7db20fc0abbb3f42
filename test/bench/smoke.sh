# shellcheck shell=bash
# The benchmark runs, and its counts are right. Its times are never looked at.
. "${top_srcdir:?}/test/common.sh"
cd "$top_builddir"

driver() {
	local script=$1 status=0
	shift
	timeout 600 "$(sed -n 's/^BENCH_PYTHON = //p' Makefile)" -B \
		"$top_srcdir/test/bench/$script.py" --output "$scratch" "$@" || status=$?
	[ "$status" != 77 ] || skip "the cache cannot be measured here, as said above"
	return "$status"
}

bench() {
	driver bench --processes 1 --samples 2 --microseconds 100 --budget 200 "$@"
}

# expect_rows PATTERN CONDITION: of gets and misses, for every cache that could run.
expect_rows() {
	awk -F, -v rows="^($1)$" '$1 ~ rows && $2 != "none" && $5 != "skipped" {
		gets = $(NF - 1) + 0; misses = $NF + 0; seen = 1
		if ($5 != "measured" || !gets || !('"$2"')) { print; bad = 1 }
	} END { exit bad || !seen }' "$scratch/bench.csv" || fail "in $1, not $2"
}

bench -c omh,none hit latency cycle ring evict munmap madvise span init 'scale-memory-*-100k' ||
	fail "a workload failed"
expect_rows 'hit-.*|munmap|madvise' 'misses == 0'
expect_rows 'cycle-alone|span-page|span-16g' 'misses == gets'

bench hit-1k hit-shared cycle-alone evict || fail "a peer failed"
expect_rows 'hit-.*' 'misses == 0'
expect_rows cycle-alone 'misses == gets'
expect_rows evict 'misses > 0.98 * gets'

PEERS=/nonexistent bench -c omh,ompi hit-1 >"$scratch/log"
grep -q '^SKIP: ompi: ' "$scratch/log" || fail "an absent peer was not skipped by name"

# Eight buffers do not fit four regions, so these hits are not hits.
! echo | test/bench/worker .libs/libopal_memhooks.so test/bench/.libs/omh.so hit regions=8 \
	max_regions=4 2>"$scratch/log" || fail "misses passed for hits"
grep -q 'gets registered, where 0 to 0 should' "$scratch/log" || fail "$(cat "$scratch/log")"

# Two buffers of 64 KiB, far apart. Only a release of pages costs a third registration.
cat >"$scratch/tiny.trace" <<'END'
opal_memhooks trace 1
buffer => [0x550000010000, 0x55000001ffff], # size:65536, ns:1
buffer => [0x7f0000020000, 0x7f000002ffff], # size:65536, ns:2
buffer => [0x7f0000080000, 0x7f00000800ff], # size:256, ns:3
free => [0x550000010000, 0x55000001ffff], # size:65536, ns:4, flags:0x8
release => [0x600000000000, 0x6fffffffffff], # size:17592186044416, ns:5
buffer => [0x550000014000, 0x55000001bfff], # size:32768, ns:6
buffer => [0x7f0000020000, 0x7f000002ffff], # size:65536, ns:7
release => [0x7e0000000000, 0x7f0000020fff], # size:1099511762944, ns:8
buffer => [0x7f0000020000, 0x7f000002ffff], # size:65536, ns:9
end => # ns:10
END
driver replay "$scratch/tiny.trace" || fail "the replay failed"
grep -q '^tiny,,No cache,5,' "$scratch/replay.csv" || fail "the replay did not use five buffers"
grep -q '^tiny,,opal_memhooks,3,196608,131072,0.060' "$scratch/replay.csv" ||
	fail "our replay's counts are wrong"
grep -q "^tiny,,Belady's rule,3,196608," "$scratch/replay.csv" || fail "the optimum is wrong"
! grep '^tiny,,' "$scratch/replay.csv" | grep -v -e ',No cache,' -e ',3,196608,' ||
	fail "a peer's counts are wrong"

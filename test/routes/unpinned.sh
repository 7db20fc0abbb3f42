# shellcheck shell=bash
# With io_uring denied, the route test says so and still asserts each invalidation.
# shellcheck source=test/routes/common.sh
. "${top_srcdir:?}/test/routes/common.sh"

need_caching OMH_STRICT=0
"$built/deny" io_uring_setup true || skip "seccomp filters are not available"
"$built/deny" io_uring_setup "$built/routes" munmap madvise | tee "$scratch/out"
grep -q '^SKIP: the staleness checks' "$scratch/out" || fail "the missing oracle was not mentioned"
grep -q '^ok .*mock registrar' "$scratch/out" || fail "no row used the mock registrar"

#!/usr/bin/env bash
# Where io_uring is denied, omh-transfer goes on with the null registrar and says so.
# shellcheck source=test/registrars/job.sh
. "${top_srcdir:?run this through make check}/test/registrars/job.sh"
deny=("$top_builddir/test/routes/deny" io_uring_setup)
short=("$transfer" --rounds 1 --messages 2000)

refused 1 'io_uring is denied.*seccomp' -np 2 "${deny[@]}" "$transfer" --transport uring

# Denied to both ranks, and to the second alone.
for ranks in both second; do
	first=(env)
	[ $ranks = second ] || first=("${deny[@]}")
	attempt -np 1 "${first[@]}" "${short[@]}" : -np 1 "${deny[@]}" "${short[@]}"
	said 'Falling back to the null registrar: io_uring is denied'
	said 'Staleness: check skipped, since the null registrar pins no pages'
	expect_fresh_hits
done

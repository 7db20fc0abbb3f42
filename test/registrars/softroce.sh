#!/usr/bin/env bash
# make check-softroce: real verbs, in a guest whose kernel also unpins io_uring's buffers late.
if [ "${1:-}" != guest ]; then
	export SOFTROCE_TIMEOUT=${SOFTROCE_TIMEOUT:-2400}
	exec "${top_srcdir:?run this through make}/test/softroce/run" bash "$(realpath "$0")" guest
fi
# shellcheck source=test/registrars/job.sh
. "$top_srcdir/test/registrars/job.sh"

job --transport verbs --rounds 1 --messages 1000 --max-size 4M
said 'messages of 4[0-9]{3} to [2-4][0-9]{6} bytes'
expect_fresh_hits
expect 'deaf cache' corrupt -gt 0

lose_rank 1 KILL 'lost rank 1|rank 1 is dead or stuck' --device rxe0 --timeout 20
# shellcheck disable=SC2046
refused 1 'ulimit -l' -np 2 $(limited 0) "$transfer" --transport verbs

attempt -np 4 "$top_builddir/omh-functionality"

if [ -x "$top_builddir/test/registrars/uring" ]; then
	"$top_builddir/test/registrars/uring"
	# shellcheck disable=SC2046
	attempt -np 2 $(limited 8192) "$transfer" --transport uring --rounds 1 --messages 1000
	expect_fresh_hits
	expect 'deaf cache' corrupt -gt 0
fi
echo "PASS: Soft-RoCE, in an emulated guest"

#!/usr/bin/env bash
# omh-transfer by fi_write and fi_read, on loopback.
# shellcheck source=test/registrars/job.sh
. "${top_srcdir:?run this through make check}/test/registrars/job.sh"

refused 1 "no provider 'nonesuch'.*fi_info -l" -np 2 "$transfer" --provider nonesuch
lose_rank 1 KILL 'lost rank 1|rank 1 is dead or stuck' --provider tcp --timeout 5

for provider in tcp shm; do
	job --provider "$provider" --rounds 1 --messages 600 --min-size 16k
	said 'Staleness: check skipped'
	expect_fresh_hits
done

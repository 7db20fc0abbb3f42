#!/usr/bin/env bash
# omh-transfer through pinned pages: fresh with the cache, corrupt when deaf.
# shellcheck source=test/registrars/job.sh
. "${top_srcdir:?run this through make check}/test/registrars/job.sh"

job --rounds 1 --messages 5000
! grep 'Falling back' "$output" || skip "io_uring cannot be used here"
said 'messages of 4[0-9]{3} to [2-4][0-9]{6} bytes'
expect_fresh_hits
expect 'deaf cache' corrupt -gt 0

job --reuse --rounds 3 --messages 200
expect 'this cache' corrupt -eq 0
expect 'this cache' invalidations -eq 0
expect 'this cache' misses -le "$(cell 'by hand' misses)"

mkdir "$scratch/files"
for size in 0 1 4096 70001 3000000; do
	head -c "$size" /dev/urandom >"$scratch/files/$size bytes"
done
job --rounds 2 --max-size '2 MiB' "$scratch"/files/*
said '20 messages of 1 to 2097152 bytes, 11.7 MiB'
expect 'this cache' corrupt -eq 0

job --rounds 2 --max-size 16k "$scratch"/files/*
expect_fresh_hits
expect 'deaf cache' corrupt -gt 0

OMH_MEMORY=none job --rounds 1 --messages 500
said 'kept nothing'
expect 'this cache' hits -eq 0
expect 'this cache' corrupt -eq 0

# Both ranks within one limit, with messages that are larger than it.
[ "$(ulimit -l)" = unlimited ] || [ "$(ulimit -l)" -ge 8192 ] ||
	skip "the locked-memory limit is under 8 MiB"
# shellcheck disable=SC2046
attempt -np 2 $(limited 8192) "$transfer" --rounds 1 --messages 20 --min-size 1M --max-size 12M
expect 'this cache' corrupt -eq 0
# shellcheck disable=SC2046
refused 1 'ulimit -l' -np 2 $(limited 0) "$transfer" --transport uring

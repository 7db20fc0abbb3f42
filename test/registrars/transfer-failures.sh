#!/usr/bin/env bash
# Bad input and lost ranks end omh-transfer with a cause, never with a hang.
# shellcheck source=test/registrars/job.sh
. "${top_srcdir:?run this through make check}/test/registrars/job.sh"

"$transfer" --help >"$output"
said '^Usage: mpirun -np 2'
refused 2 'needs 2 ranks, not 1' -np 1 "$transfer"
refused 2 "no transport 'pigeon': this build has .*null" -np 2 "$transfer" --transport pigeon
if grep -q 'this build has .*verbs' "$output"; then
	refused 1 'no RDMA device named nonesuch.*ibv_devinfo' -np 2 "$transfer" --device nonesuch
fi
OMH_MAX_BYTES=lots refused 1 OMH_MAX_BYTES -np 2 "$transfer"
refused 1 'cannot read .*/absent: No such file' -np 2 "$transfer" "$scratch/absent"
mkfifo "$scratch/pipe"
refused 1 'not a regular file' -np 2 "$transfer" "$scratch/pipe"

lose_rank 0 KILL 'lost rank 0|rank 0 is dead or stuck' --timeout 10
lose_rank 1 STOP 'rank 1 is dead or stuck' --timeout 5

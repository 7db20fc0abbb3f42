#!/usr/bin/env bash
# The record of a job: what it holds, and that no folder can harm the job.
# shellcheck source=test/site/common.sh
# shellcheck disable=SC2016 # the inner shells expand these
. "${top_srcdir:?}/test/site/common.sh"
need jq
build_rank
p='omh protect -q'

# left FILTER: the last job left one file, of which that is true.
left() {
	[ "$(find records -mindepth 1 | wc -l)" = 1 ] || fail "there is not one file: $(ls -A records)"
	holds "$1" records/*.json
	mv records/*.json last.json
}
mkdir records
echo "Nothing is recorded by default, for a process that is no rank, or for a job that never ran."
ends 0 omh protect ./rank mpi
export OMH_RECORD=records LOGNAME=ada
ends 0 loaded ./rank
ends 0 env OMH_PROTECT=off omh protect ./rank mpi
ends 127 omh protect ./missing
rmdir records || fail "something was recorded"
mkdir records

echo "A node's ranks leave one record, with the members of the stored format."
umask 077
ends 0 step "$p sh -c 'cd /; $scratch/rank mpi guard prevent; :'" "$p ./rank mpi guard fall"
silent
[ "$(stat -c %a records/*)" = 640 ] || fail "the site's group cannot read it"
left '.version == 1 and .verdict == "protected" and .cause == "" and .program == "rank" and
	.user == "ada" and .uid == '"$(id -u)"' and .job == "'$$'" and .step == "1" and .launcher == "slurm" and
	.ranks == 2 and .runtimes == {UCX: "guarded"} and .hits == 20 and .misses == 2 and .prevented == 3 and
	.peak_pinned_bytes == 8192 and .registered_again == 2 and .level != "clear" and .began > 1e9'
jq -e --slurpfile stored "$here/record-1.json" \
	'map_values(type) | contains($stored[0] | map_values(type))' last.json >/dev/null ||
	fail "a member of version 1 is gone, or has another type"
omh summary --json last.json >out
holds '.records == 1 and .skipped == 0' out

echo "Each way to end has its verdict."
ends 0 loaded ./rank verbs
left '.verdict == "uncached" and .runtimes == {verbs: "none"}'
ends 3 omh protect sh -c 'exit 3'
left '.verdict == "idle" and .program == "sh"'
ends 0 step "$p ./rank mpi unguarded" "$p ./rank mpi guard"
left '.verdict == "unprotected" and .unprotected_ranks == 1 and .cause == "UCX is new: wait\nfor us (do)"'
ends 125 omh protect --require ./rank mpi unguarded
left '.verdict == "unprotected"'
ends 137 omh protect env ./rank mpi guard kill
left '.verdict == "unfinished" and .program == "rank"'
ends 137 omh protect ./rank mpi unguarded kill
left '.verdict == "unprotected"'
ends 0 omh protect sh -c 'PALS_APID=$$ PALS_LOCAL_SIZE=1 ./rank mpi guard; :'
left '.verdict == "protected" and .launcher == "pals"'

echo "A program's name stays text, and its arguments stay out."
name=$'a", "verdict": "\\\n\e[2J$(x)\xff\xc3\xa9'
ln -s rank "$name"
ends 0 omh protect "./$name" --password=secret
left '.verdict == "idle" and .program == "a\", \"verdict\": \"\\\n\u001b[2J$(x)\ufffd\u00e9"'
! grep secret last.json || fail "an argument was recorded"

# warns CAUSE COMMAND...: one warning for a job of two ranks, which ends as it would have.
warns() {
	ends 0 step "$2 $p ./rank mpi" "$2 $p ./rank mpi"
	says_only "the job's record was not written to .*: $1"
}
echo "A bad folder gives one warning."
warns 'there is no such folder' OMH_RECORD=missing
warns 'there is no such folder' OMH_RECORD=rank
warns 'its name is too long' "OMH_RECORD=/$(printf 'x/%.0s' {1..600})"
ends 0 bash -c "(ulimit -f 0; $p true) 2>&1 | cat >&2; exit \${PIPESTATUS[0]}"
says_only 'ulimit -f is too low'
if can_mount "full and read-only folders"; then
	ends 0 unshare -rm sh -c "mount -t tmpfs -o ro none records && $p true"
	says_only 'it is read-only'
	ends 0 unshare -rm sh -c "mount -t tmpfs -o size=4k none records &&
		head -c 4096 /dev/zero >records/full && $p true && ls -A records"
	says_only 'it is full'
	printed full
fi
[ -z "$(ls -A records)" ] || fail "a part of a record was left"
if strace -o /dev/null -e inject=fchmod:delay_enter=1 true 2>/dev/null; then
	echo "The job does not wait for a folder that hangs."
	ends 0 strace -f -o /dev/null -e trace=fchmod -e inject=fchmod:delay_enter=1500000 omh protect -q true
	says 'it did not answer within a second'
	! compgen -G 'records/*.json' || fail "a record was written after all"
else
	echo "SKIP: a folder that hangs: strace cannot delay a call here"
fi

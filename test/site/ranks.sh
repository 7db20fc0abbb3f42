#!/usr/bin/env bash
# Which processes are ranks, what their closing line says, and that --require cannot be lost.
# shellcheck source=test/site/common.sh
# shellcheck disable=SC2016 # the inner shells expand these
. "${top_srcdir:?}/test/site/common.sh"
build_rank
p='omh protect' preload="LD_PRELOAD=$libs/libopal_memhooks_protect.so"

echo "Inherited variables make no rank; starting MPI or registering memory does."
ends 0 step "$preload ./rank" "$preload bash -c 'ls >/dev/null; :'"
silent
ends 0 step "$preload ./rank mpi" "$preload ./rank mpi"
says_only ", 2 ranks]$idle"
ends 0 step "$preload ./rank verbs" true
says_only '[^,]*]: cannot be stale: the program registered memory with no cache$'
ends 0 loaded env OMH_PROTECT=off OPAL_MEMHOOKS_REQUIRE=on ./rank mpi unguarded
silent

echo "A rank's child says nothing, also if it registers memory, which its job counts."
ends 0 omh protect ./rank close run 'sh -c "echo a; ./rank guard" >child 2>&1'
[ "$(<child)" = a ] || fail "the child said: $(<child)"
says_only "protected: we guarded UCX's cache, with 10 hits and 1 miss$"
echo "A script and the program that it runs are one rank."
ends 0 step "$p sh -c './rank mpi guard; :'" "$p sh -c './rank mpi guard; :'"
says_only ", 2 ranks]: protected: we guarded UCX's cache, with 20 hits and 2 misses"
echo "The job around a launcher leaves the word to the job within."
ends 0 omh protect sh -c 'PALS_APID=$$ PALS_LOCAL_SIZE=1 ./rank mpi guard; :'
says_only ': protected'

echo "The line has the counts, the lowest level and its cause."
ends 0 step "$p ./rank guard prevent fall" "$p ./rank guard prevent"
says_only "with 20 hits and 2 misses. That prevented at least 6 uses of a stale registration. Memory was registered again 2 times, because we could not prove it fresh: it is a file. Level: guarded, because of libgo.so$"
echo "Nothing is prevented by a cache that the job would not have had."
ends 0 omh protect ./rank beneath prevent
says_only 'our cache served the program beneath verbs, with 0 hits and 0 misses$'

echo "One rank spoils the verdict, also one that ran without us or was killed."
ends 0 step "$p -q ./rank mpi guard" "$p -q ./rank mpi unguarded"
says_only ', 2 ranks]: NOT protected in 1 rank: UCX is new: wait\?for us \(do\)$'
ends 0 step "$preload ./rank mpi guard" "./rank mpi"
says_only ', 2 ranks]: NOT protected in 1 rank: a rank started MPI without our library'
ends 0 omh protect sh -c 'exec 2>/dev/null; ./rank mpi unguarded kill; :'
says_only 'NOT protected: UCX is new'

echo "A node's ranks speak once, under each launcher, though the last starts late."
# under VARIABLES: three ranks, with @ for the number of each.
under() {
	local rank
	for rank in 0 1 2; do
		# shellcheck disable=SC2086 # each word is a variable
		(sleep "0.$((rank / 2))" && exec env ${1//@/$rank} omh protect true) &
	done
	wait
}
for variables in "OMPI_COMM_WORLD_LOCAL_SIZE=3 PMIX_NAMESPACE=$$" "MPI_LOCALNRANKS=3 PMI_PORT=$$" \
	"PALS_LOCAL_SIZE=3 PALS_APID=$$ PALS_RANKID=@" \
	"FLUX_JOB_ID=f$$ FLUX_TASK_RANK=@ FLUX_JOB_SIZE=3 FLUX_JOB_NNODES=1" \
	"FLUX_JOB_ID=f$$ FLUX_TASK_RANK=@ FLUX_JOB_SIZE=6 FLUX_JOB_NNODES=2 SLURM_STEP_TASKS_PER_NODE=1" \
	"SLURM_JOB_ID=$$ SLURM_NODEID=3 SLURM_STEP_TASKS_PER_NODE=1,2(x2),3(x9)"; do
	ends 0 under "$variables"
	says_only ", 3 ranks]$idle"
done
ends 127 step "$p ./missing" "$p ./missing"
says_only 'cannot run ./missing'
echo "Under a launcher that we do not know, each says which rank it is."
ends 0 under 'PMI_RANK=@ PMI_SIZE=3'
[ "$(grep -o ', rank .]' err | sort | tr -dc 0-9)" = 012 ] || fail "the lines are not one for each rank"

echo "--require stops the rank at once, whatever else happens."
ends 125 omh protect --require ./rank unguarded run 'touch ran'
says_only 'NOT protected, so --require stops the job: UCX is new'
ends 125 step "$p --require ./rank unguarded" "sleep 0.1; $p --require ./rank unguarded"
says_only 'stops the job'
ends 125 loaded env OPAL_MEMHOOKS_REQUIRE=please ./rank unguarded run 'touch ran'
ends 125 loaded env OMH_REQUIRE=1 ./rank unguarded run 'touch ran'
ends 0 loaded env OMH_KEEP_MEMROY=1 ./rank mpi
grep -q 'looks like OMH_KEEP_MEMORY' err || fail "a misspelt setting went unmentioned"
ends 125 bash -c 'ulimit -f 0; exec omh protect --require ./rank unguarded run "touch ran"'
[ ! -e ran ] || fail "the rank went on"
for ending in _Exit quick_exit return; do
	ends 125 step "$preload OPAL_MEMHOOKS_REQUIRE=on ./rank mpi guard $ending" "./rank mpi"
	says_only 'NOT protected in 1 rank'
done
if can_mount "a full /dev/shm"; then
	ends 125 unshare -rm sh -c 'mount -t tmpfs -o size=4k none /dev/shm && head -c 4096 /dev/zero >/dev/shm/full &&
		omh protect ./rank guard 2>&1 && omh protect --require ./rank unguarded'
	says_only 'stops the job'
	grep -q ': protected: we guarded' out || fail "a rank with no room did not speak for itself"
fi

echo "A pending cancellation acts neither under the job's lock nor in _Exit."
ends 0 omh protect ./rank cancel guard _Exit
says_only ': protected'

echo "The program's descriptors and streams stay its own."
ends 0 omh protect bash -c 'for fd in 9 99 100 200 201; do eval "exec $fd>>data; printf x >&$fd"; done'
[ "$(<data)" = xxxxx ] || fail "a script's redirection was undone"
ends 0 env MALLOC_PERTURB_=85 GLIBC_TUNABLES=glibc.malloc.tcache_count=0 sh -c 'exec omh protect ./rank reopen 2>&-'
[ "$(<data)" = data ] || fail "the program's file holds: $(<data)"

echo "A killed job changes nothing for the next, even of the same name, which removes its file."
STEP=killed ends 137 step "exec $p ./rank mpi unguarded kill" "exec $p ./rank mpi kill"
STEP=killed ends 0 step "$p --require ./rank mpi guard" "$p --require ./rank mpi guard"
says_only ", 2 ranks]: protected: we guarded UCX's cache, with 20 hits"
ends 137 omh protect sh -c 'grep -o "/dev/shm/opal_memhooks.*" /proc/$$/maps; kill -KILL $$'
killed=$(<out)
ends 0 omh protect -q sh -c 'env -u OPAL_MEMHOOKS_RANK omh protect -q true
	test -e "$(grep -o "/dev/shm/opal_memhooks.*" /proc/$$/maps | tee own)"'
[ -n "$killed" ] || fail "the job had no file"
[ ! -e "$killed" ] || fail "the killed job's file is still there"
[ ! -e "$(<own)" ] || fail "the job left its file"

echo "A reader of standard error that has gone does not change the status."
ends 0 python3 -c 'import os, subprocess, sys
r, w = os.pipe(); os.close(r)
sys.exit(subprocess.call(["omh", "protect", "true"], stderr=w))'

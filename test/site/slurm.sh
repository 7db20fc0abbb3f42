#!/usr/bin/env bash
# A one-node Slurm of our own, with our task prolog: ten mixed jobs of an ordinary user, and omh
# summary about each. It runs in a private network that has only loopback, and never as root.
# shellcheck disable=SC2016 # the inner shells expand these
if [ "${1-}" != inside ]; then
	private=(unshare --net --uts --map-current-user --keep-caps) user=(setpriv --ambient-caps=-all --inh-caps=-all)
	if [ "$(id -u)" = 0 ]; then
		private=(unshare --net --uts)
		user=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups env LOGNAME=nobody CC=cc)
	fi
	"${private[@]}" ip link set lo up || { echo "SKIP: there are no private networks here" && exit 77; }
	# getaddrinfo finds no IPv4 address for Slurm on a host whose only one is 127.0.0.1.
	exec "${private[@]}" sh -c 'ip link set lo up && ip address add 127.0.0.2/8 dev lo &&
		hostname localhost && exec "$@"' - \
		"${user[@]}" env PATH=/usr/bin:/bin:/usr/sbin bash "$0" inside
fi
# shellcheck source=test/site/common.sh
. "${top_srcdir:?}/test/site/common.sh"
need munged slurmctld slurmd srun sbatch jq script gdb python3 "${MPIRUN:-mpirun}"
export HOME=$scratch SLURM_CONF=$scratch/slurm.conf
chmod 755 "$scratch"

daemons=()
stop() {
	scancel --me 2>/dev/null || true
	kill "${daemons[@]}" 2>/dev/null || true
	wait
	rm -rf "$scratch"
}
trap stop EXIT

# eventually COMMAND...
eventually() {
	local deadline=$((SECONDS + 30))
	while ((SECONDS < deadline)); do timeout 5 "$@" >/dev/null 2>&1 && return; sleep 0.1; done
	tail -n 20 ./*.log
	fail "it never came to: $*"
}

mkdir state spool records
sed "s|^libdir=.*|libdir='$libs'|" "$top_builddir/contrib/site/slurm-task-prolog" >prolog
chmod +x prolog
(umask 077 && head -c 128 /dev/urandom >munge.key)
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$scratch/munge.socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
TaskProlog=$scratch/prolog
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=localhost Default=YES State=UP
END
munged --foreground --key-file="$scratch/munge.key" --socket="$scratch/munge.socket" \
	--pid-file="$scratch/munge.pid" --seed-file="$scratch/munge.seed" >munge.log 2>&1 &
daemons+=($!)
eventually test -S munge.socket
slurmctld -D >slurmctld.log 2>&1 &
daemons+=($!)
slurmd -D -N localhost >slurmd.log 2>&1 &
daemons+=($!)
eventually sh -c '[ "$(sinfo -ho %t)" = idle ]'

build_rank
build_with system puts "$top_srcdir/contrib/omh/protect/example.c"
echo 'int main(void) { return 0; }' >empty.c
"${compiler[@]}" -static -o static empty.c

echo "The prolog reaches a step's tasks, and not the batch script."
ends 0 sbatch --wait -o batch.out --wrap 'echo "script:${LD_PRELOAD-}"; srun printenv LD_PRELOAD'
[ "$(<batch.out)" = "script:"$'\n'"$libs/libopal_memhooks_protect.so" ] || fail "$(<batch.out)"

# same COMMAND: its output and status are the same with the preload as without it.
same() {
	local status=0
	OMH_PROTECT=off sh -c "$1" >stock 2>&1 || status=$?
	ends "$status" loaded sh -c "{ $1; } 2>&1"
	cmp stock out || fail "with the preload it differs: $1"
}
echo "Everyday programs are left alone."
export OMH_RECORD=$scratch/records
same 'bash -lc "echo hello"'
same 'cc empty.c -o empty && ./empty'
same 'python3 -c "import subprocess; print(subprocess.getoutput(\"echo hello\"))"'
same 'gdb -batch -ex "break main" -ex run -ex continue ./empty | sed "s/process [0-9]*//; s/0x[0-9a-f]*//"'
same "script -qec 'srun -n 4 --pty bash -c \"ls / >/dev/null; echo hello; exit 3\"' /dev/null </dev/null"
[ -z "$(ls -A records)" ] || fail "one of those left a record"

# job NAME STATUS RANKS COMMAND...
job() {
	MEET_RANKS=$3 MEET_FILE=$1.meet ends "$2" srun -J "$1" -n "${@:3}"
	scontrol -o show job | sed -n "s/^JobId=\([0-9]*\) JobName=$1 .*/\1/p" >"$1.id"
}
# recorded NAME FILTER: that job has one record, of which that is true.
recorded() {
	jq -s --arg job "$(<"$1.id")" 'map(select(.job == $job))' records/* >found
	holds "length == 1 and (.[0] | .uid == $(id -u) and .launcher != \"\" and $2)" found
}
export SLURM_MPI_TYPE=pmi2
demo=$top_srcdir/contrib/omh/protect/demo
job guarded 0 2 omh protect ./rank mpi guard prevent
says_only ', 2 ranks]: protected'
job by-prolog 0 3 ./rank mpi guard
job idle 0 4 omh protect true
says_only ", 4 ranks]$idle"
job verbs 0 1 ./rank verbs
job unguarded 0 2 ./rank mpi unguarded
job required 125 2 omh protect --require ./rank mpi unguarded
says 'stops the job'
job static 0 2 omh protect ./static
job opted-out 0 2 env OMH_PROTECT=off ./rank mpi unguarded
silent
sbatch --wait --parsable -n 2 -o real.out --wrap "$demo omh ./puts" >real.id || fail "$(<real.out)"
cat real.out
MEET_RANKS=2 MEET_FILE=killed.meet sbatch --parsable -n 2 -o killed.out --wrap 'srun ./rank mpi guard run "touch up.$SLURM_PROCID" run "sleep 600"' >killed.id
eventually sh -c 'ls up.* && [ "$(grep -l unfinished records/* | wc -l)" = 1 ]'
scancel --signal=KILL "$(<killed.id)"
eventually sh -c '[ -z "$(squeue -h)" ]'

recorded guarded '.verdict == "protected" and .ranks == 2 and .hits == 20 and .prevented == 6'
recorded by-prolog '.verdict == "protected" and .ranks == 3 and .program == "rank"'
recorded idle '.verdict == "idle" and .ranks == 4 and .program == "true"'
recorded verbs '.verdict == "uncached"'
recorded unguarded '.verdict == "unprotected" and .unprotected_ranks == 2'
recorded required '.verdict == "unprotected"'
recorded static '.verdict == "unprotected" and (.cause | contains("statically"))'
recorded real '.verdict == "protected" and .runtimes["Open MPI"] == "ours" and .hits > 100'
recorded killed '.verdict == "unfinished" and .ranks == 2'
omh summary records
omh summary --json records >out
holds '.records == 9 and .skipped == 0 and
	.verdicts == {protected: 3, uncached: 1, idle: 1, unprotected: 3, unfinished: 1} and
	.unfinished[0].latest[0].job == "'"$(<killed.id)"'.0"' out
# The next job removes the killed one's file from /dev/shm.
ends 0 env -u OMH_RECORD omh protect true
echo "All ten jobs are accounted for."

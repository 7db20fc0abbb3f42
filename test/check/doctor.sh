#!/usr/bin/env bash
# omh doctor says what each verdict covers and where, and offers only remedies that work. The
# corrupt messages here are a model's; softroce.sh has real ones.
# shellcheck source=test/check/common.sh
. "${top_srcdir:?}/test/check/common.sh"
cd "$scratch"
export MPIR_CVAR_ENABLE_HEAVY_YIELD=1

echo "The remedy for hooks that are off is one that turns them on."
report 1 env OMH_MEMORY=none OMH_STRICT=0 "$omh" doctor --json
expect ".host == \"$(uname -n)\" and (.covers | contains(\"omh doctor --mpi\"))"
remedy=$(jq -r '.checks[] | select(.name == "hooks") | .remedy' report)
if "$omh" info --json | jq -e .caching >/dev/null; then
	[ "$remedy" = 'Unset OMH_MEMORY.' ] || fail "the remedy is: $remedy"

	echo "A budget that holds nothing is not called safe."
	# Root's CAP_IPC_LOCK would lift the limit.
	limited=(prlimit --memlock=0:)
	[ "$(id -u)" != 0 ] || limited+=(setpriv --bounding-set=-ipc_lock)
	report 1 env OMH_MAX_BYTES=1 "$omh" doctor --json
	expect '.verdict == "uncached" and (.checks | INDEX(.name) | .routes.status == "note" and
		(.budget.remedy | startswith("Unset OMH_MAX_BYTES")))'
	if "${limited[@]}" true; then
		report 1 "${limited[@]}" "$omh" doctor --json
		expect '.verdict == "uncached" and (.checks | INDEX(.name) |
			.pinning.status == "warning" and (.budget.remedy | contains("ulimit -l")))'
	else
		echo "SKIP: a locked-memory limit of 0, which cannot be set here"
	fi
	report 0 env OMH_MAX_BYTES=1 "$omh" info --json
	expect '.caching == false'
	report 0 env OMH_MAX_BYTES=1 OMH_ARENA_MAX=unlimited "$omh" info
	grep -q 'holds no page' report || fail "$(cat report)"
	grep -q '^OMH_ARENA_MAX=unlimited ' report || fail "$(cat report)"
	report 1 env OMH_ARENA_MAX=1 "$omh" doctor
	grep -q '^omh: .*OMH_ARENA_MAX' errors || fail "$(cat report errors)"
fi

report 2 "$omh" doctor --mpi
grep -q 'needs a launcher' errors || fail "$(cat errors)"
report 1 env PMI_RANK=0 PMI_SIZE=2 "$omh" doctor --mpi=/nonexistent/libmpi.so
grep -q 'cannot load MPI: /nonexistent' errors || fail "$(cat errors)"
report 1 env PMI_RANK=0 PMI_SIZE=2 "$omh" doctor --mpi=libm.so.6
grep -q 'libm.so.6 is no MPI' errors || fail "$(cat errors)"

need "${MPIRUN:-mpirun}"
report 1 mpi -np 1 "$omh" doctor --mpi
grep -q 'sees a job of 1' errors || fail "$(cat errors)"

echo "One host proves nothing."
intact() {
	expect '.verdict == "unproven" and ([.routes[] | select(.stock == "intact" and
		.protected == "intact")] | length > 30)'
	expect "(.mpi | startswith(\"$1\")) and (.covers | contains(\"from $(uname -n) to\"))"
}
report 0 mpi -np 2 "$omh" protect -- "$omh" doctor --mpi --json # as where a site protects every job
intact 'Open MPI'
expect '.checks[] | select(.name == "protected") | .status == "ok"'
if [ -d "$peer" ]; then
	MPIRUN=$peer/bin/mpiexec.hydra report 0 mpi -launcher fork -np 2 "$omh" doctor --mpi --json
	intact MPICH
else
	echo "SKIP: MPICH, which contrib/fetch-peers has not fetched"
fi

echo "Only the mode that cured a route is offered."
$CC -D_GNU_SOURCE -shared -fPIC -o forgetful.so "$here/forgetful.c" -ldl
report 1 mpi -np 3 -x LD_PRELOAD="$scratch/forgetful.so" "$omh" doctor --mpi --json
expect '.verdict == "unsafe" and [.routes[] | select(.stock == "corrupt") | .name, .protected, .strict] ==
	["madvise DONTNEED [syscall()]", "corrupt", "intact"]'
expect '[.checks[] | .remedy | values] | unique == ["1 of these 1 arrived intact under: omh protect --strict --"]'

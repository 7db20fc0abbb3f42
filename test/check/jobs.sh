#!/usr/bin/env bash
# omh check lets every process of a job finish, gives the status at the end, and calls no job clean
# that it saw only in part.
# shellcheck source=test/check/common.sh
. "${top_srcdir:?}/test/check/common.sh"
need mpicc "${MPIRUN:-mpirun}"
cd "$scratch"
mkdir logs
export TMPDIR=$scratch/logs
mpicc -std=c11 -D_GNU_SOURCE -g -o job "$here/jobs.c"
said() { grep -q -e "$1" errors || fail "not said: $1, in $(cat errors)"; }
finished() { grep -qx results report || fail "the job lost its results: $(cat report errors)"; }
# A launcher that ends the job then does so at once.
export OMPI_MCA_odls_base_sigkill_timeout=0

echo "One rank's finding waits for the others."
LATE=1 report 1 mpi -np 2 "$omh" check ./job risk
finished
said 'omh check: risk'
if [ -d "$peer" ]; then
	$CC -std=c11 -D_GNU_SOURCE -o mpich "$here/jobs.c" -I"$peer/include" -L"$peer/lib" \
		-Wl,-rpath,"$peer/lib" -lmpi
	MPIRUN=$peer/bin/mpiexec.hydra report 1 mpi -launcher fork -np 2 "$omh" check ./mpich risk
	finished
fi

echo "So it does for a rank that has no omh check, and for a spawned process."
LATE=1 report 1 mpi -np 1 ./job risk : -np 1 "$omh" check ./job risk
finished
LATE=1 report 3 mpi -np 1 "$omh" check ./job spawn
finished
said 'spawned processes were not checked'

echo "Before the launcher, as it then advises, it checks that process."
report 1 "$omh" check --json -- "${launch[@]}" -np 1 ./job spawn
expect '.incomplete == [] and .checked.spawned == 1 and (.findings[0] | .spawned and .ranks == [])'

echo "With ranks on other hosts, whose end it cannot know, it does not fail."
elsewhere=(env MPI_LOCALNRANKS=1 PMI_RANK=0 PMI_SIZE=2)
report 0 "${elsewhere[@]}" "$omh" check true
said 'other hosts'
report 7 "${elsewhere[@]}" "$omh" check sh -c 'exit 7'

echo "omh protect hides no finding unless it has protected the process."
report 1 mpi -np 2 "$omh" protect -- "$omh" check ./job risk
said 'did not protect this process'
! grep -q incomplete errors || fail "$(cat errors)"
# The verdict of a process that was protected needs a network: see softroce.sh.

echo "A right program is clean whichever of the two is preloaded first, also when protection is off."
for protect in on off; do
	OMH_PROTECT=$protect report 0 "$omh" check --json -- "${launch[@]}" -np 1 "$omh" protect ./job none
	expect '.checked.ranks == [0]'
	OMH_PROTECT=$protect report 0 "${launch[@]}" -np 1 env \
		LD_PRELOAD="$top_builddir/.libs/libopal_memhooks_protect.so" "$omh" check ./job none
	said 'no finding in rank 0'
done

echo "After a call that never returned, releases are not checked, and it says so."
report 3 "$omh" check --json -- "${launch[@]}" -np 1 ./job longjmp
expect '.incomplete[0] | contains("never returned")'
[ -z "$(find logs -name 'omh-check.*')" ] || fail "it left files behind: $(ls logs)"

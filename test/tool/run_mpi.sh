#!/usr/bin/env bash
# omh run under mpirun: one file a rank, with exactly the buffers of each call.
# MPICC, MPICXX, MPIFC and MPIRUN choose another MPI.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need "${MPICC:=mpicc}" "${MPIRUN:-mpirun}"
omh=$top_builddir/omh source=$top_srcdir/test/tool
cd "$scratch"

# check PROGRAM_NAME: compares each rank's trace with what the program expected.
check() {
	local rank
	for rank in 0 1; do
		awk -F '[][, :]+' '$1 == "buffer" { print $3, $7, $12 == "access" ? $13 : 0 }
			$1 == "packed" { count += $5; bytes += $7 }
			END { print count + 0, bytes + 0 }' "omh-$1.$rank.trace" |
			diff -i <(awk '$1 == "packed" { count++; bytes += $2; next } 1
				END { print count + 0, bytes + 0 }' "expected.$rank") - ||
			fail "rank $rank of $1 recorded other buffers"
		[ -s "expected.$rank" ] || fail "$1 expected nothing"
		tail -n 1 "omh-$1.$rank.trace" | grep -q '^end' || fail "the trace has no end"
		rm "expected.$rank" "omh-$1.$rank.trace"
	done
	echo "$1: as expected"
}

"$MPICC" -std=c11 -o calls "$source/mpi_calls.c"
mpi -np 2 "$omh" run --min-size 0 -- env A=1 ./calls
check calls
[ -z "$(find . -name 'omh-*')" ] || fail "more than one file a rank: $(ls)"

echo "The launcher may be inside, and a script between."
"$omh" run --min-size 0 -o 'omh-%n.%r.trace' -- bash -c "$(declare -f mpi); mpi -np 2 sh -c './calls; true'"
check calls

"$MPICC" -std=c11 -shared -fPIC -o calls.so "$source/mpi_calls.c"
$CC -o late_host "$source/late_host.c" -ldl
mpi -np 2 "$omh" run --min-size 0 ./late_host ./calls.so
check late_host

echo "Another profiling library gets its calls, and they are recorded once."
cat >profiler.c <<'EOF'
#include <mpi.h>
#include <stdio.h>
int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
	fclose(fopen("profiled", "w"));
	return PMPI_Bcast(buffer, count, type, root, comm);
}
EOF
"$MPICC" -shared -fPIC -o profiler.so profiler.c
"$MPICC" -std=c11 -o profiled_calls "$source/mpi_calls.c" ./profiler.so
mpi -np 2 "$omh" run --min-size 0 ./profiled_calls
check profiled_calls
[ -e profiled ] || fail "the other library was bypassed"

cat >fortran.f90 <<'EOF'
program fortran
  use mpi
  integer :: rank, error, values(100) = 0
  character(10) :: name
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Allreduce(MPI_IN_PLACE, values, 100, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  write (name, '(a, i0)') 'expected.', rank
  open (10, file=name)
  write (10, '(a, z0, a)') '0x', loc(values), ' 400 0x1'
  call MPI_Finalize(error)
end program
EOF
if "${MPIFC:-mpif90}" -o fortran fortran.f90; then
	mpi -np 2 "$omh" run --min-size 0 ./fortran
	check fortran
else
	echo "SKIP: Fortran, since this MPI's compiler for it does not work"
fi

if command -v "${MPICXX:=mpicxx}" >/dev/null; then
	"$MPICXX" -w -Wl,--no-as-needed -x c++ -o calls++ "$source/mpi_calls.c"
	mpi -np 2 "$omh" run --min-size 0 ./calls++
	check calls++
else
	echo "SKIP: C++, since $MPICXX is not installed"
fi

if [ "$MPICC" = mpicc ] && /usr/bin/python3 -c 'import mpi4py' 2>/dev/null; then
	mpi -np 2 "$omh" run --min-size 0 /usr/bin/python3 -c '
from mpi4py import MPI
rank, data = MPI.COMM_WORLD.rank, bytearray(100000)
MPI.COMM_WORLD.Bcast(data)
with open(f"expected.{rank}", "w") as out:
    print(hex(MPI.Get_address(data)), 100000, "0x1" if rank else 0, file=out)'
	check python3
else
	echo "SKIP: Python, since mpi4py is not installed for this MPI"
fi

# MPICH's own ABI and the standard one, each with both sizes of count.
peer=${PEERS:-/nonexistent}/mpich
export MPIR_CVAR_ENABLE_HEAVY_YIELD=1
if [ "$MPICC" = mpicc ] && [ -d "$peer" ]; then
	for library in mpi mpi_abi; do
		for counts in SMALL LARGE; do
			$CC -std=c11 -D$counts "-D${library^^}" -I"$peer/include" -o $library-$counts \
				"$source/mpi_calls.c" -L"$peer/lib" -Wl,-rpath,"$peer/lib" -l$library
			MPIRUN=$peer/bin/mpiexec.gforker mpi -np 2 "$omh" run --min-size 0 ./$library-$counts
			check $library-$counts
		done
	done
else
	echo "SKIP: MPICH, MPI 4 and the standard ABI, since contrib/fetch-peers has not fetched mpich"
fi

#!/usr/bin/env bash
# The wrappers against each mpi.h: every call that takes a buffer has one, omh check knows all the
# other calls, and a program with a call or an MPI that it does not know is never called clean.
# shellcheck source=test/check/common.sh
. "${top_srcdir:?}/test/check/common.sh"
need mpicc "${MPIRUN:-mpirun}" python3
cd "$scratch"
for file in buffers completions processes; do
	$CC -E -P -D_GNU_SOURCE -I"$top_srcdir" -I"$top_srcdir/opal_memhooks" -I"$top_builddir" \
		"$top_srcdir/contrib/observe/wrappers/$file.c"
done >wrappers.i
main='int MPI_Init(), MPI_Finalize(); int main(void) { MPI_Init(0, 0); return MPI_Finalize(); }'

# compare HEADER COMPILER...: leaves the header's functions in the file names.
compare() {
	echo "#include <$1>" | "${@:2}" -E -P -x c - >header.i
	python3 "$here/coverage.py" wrappers.i header.i >names || fail "$*"
	echo "$*: $(wc -l <names) functions"
}
# imports COMPILER...: a program that refers to each of those.
imports() {
	{
		sed '/^MPI_\(Init\|Finalize\)$/d; s/.*/int &() __attribute__((weak)); void *use_& = &;/' names
		echo "$main"
	} >imports.c
	"$1" -w imports.c "${@:2}" -o imports
	report 0 "$omh" check --json -- "${launch[@]}" -np 1 ./imports
}

compare mpi.h mpicc
imports mpicc
if [ -d "$peer" ]; then
	compare mpi_abi.h "$CC" -I"$peer/include"
	compare mpi.h "$CC" -I"$peer/include"
	MPIRUN=$peer/bin/mpiexec.gforker imports "$CC" -L"$peer/lib" "-Wl,-rpath,$peer/lib" -lmpi
else
	echo "SKIP: MPICH, which contrib/fetch-peers has not fetched"
fi
[ ! -d "$PEERS/ompi5" ] || compare mpi.h "$CC" -I"$PEERS/ompi5/include"

echo "A call that is new, in C or in Fortran, is named. The program's own functions are not."
echo 'int MPIX_Teleport(void) { return 0; } int mpi_beam_f08_(void) { return 0; }' |
	$CC -shared -fPIC -x c -o libmpi_usempi_new.so -
echo 'int MPI_Mine(void) { return 0; }' | $CC -shared -fPIC -x c -o libmine.so -
echo "$main void f(void) { MPIX_Teleport(); mpi_beam_f08_(); MPI_Mine(); }" |
	mpicc -w -std=gnu89 -x c -o new - -x none ./libmpi_usempi_new.so ./libmine.so
report 3 "$omh" check --json -- "${launch[@]}" -np 1 ./new
expect '[.incomplete[] | split(" ")[3]] | sort == ["MPIX_Teleport,", "mpi_beam_f08_,"]'

echo "So is an MPI that is new, whose program runs unchanged."
echo 'int PMPI_Init() { return 0; } int MPI_Init() { return 0; } int MPI_Finalize() { return 0; }
	int MPI_Wait(long *request) { return *request = 42; }' | $CC -shared -fPIC -x c -o libother.so -
echo 'int main() { long r; MPI_Init(0, 0); return MPI_Wait(&r) + r - 84 + MPI_Finalize(); }' |
	$CC -w -std=gnu89 -x c -o other - -x none ./libother.so
report 3 "$omh" check --json ./other
expect '.program_status == 0 and (.incomplete[0] | contains("ABI"))'

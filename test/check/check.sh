#!/usr/bin/env bash
# omh check finds each wrong release by its line, finds nothing in right ones, and is never silent
# about what it could not watch.
# shellcheck source=test/check/common.sh
. "${top_srcdir:?}/test/check/common.sh"
need mpicc "${MPIRUN:-mpirun}" strip python3
cd "$scratch"
mkdir logs
export TMPDIR=$scratch/logs
flags=(-std=c11 -D_GNU_SOURCE -g -pthread "$here/scenes.c")
mpicc -o scenes "${flags[@]}"
at() { line scenes.c "$1"; }
"$omh" info --json >components
jq -e '.components[] | select(.name == "patcher") | .active' components >/dev/null ||
	skip "the patcher is not active here"
need_lines

# judge: the report of the scenes "right missed in-use".
judge() {
	found missed-release risk 'syscall(SYS_madvise)' "$(at syscall)" \
		"(.count == 3 * (.ranks | length)) and (.remedy | endswith(\"omh protect --\")) and
		.release.stack[0].function == \"by_syscall\" and .release.stack[1].function == \"reuse\" and
		.use.call == \"MPI_Sendrecv\" and .use.stack[0].line == $(at use)"
	found missed-release risk DONTNEED_LOCKED "$(at advice)"
	found missed-release risk MREMAP_FIXED "$(at onto)"
	found missed-release risk posix_madvise "$(at posix)"
	found missed-release risk ftruncate "$(at truncate)"
	found missed-release risk fallocate "$(at hole)"
	found missed-release risk 'inline madvise' "$(at "inline-$(uname -m)")" '.count == 3 * (.ranks | length)'
	found released-in-use proof madvise "$(at request)" ".use.stack[0].line == $(at start)"
	found released-in-use proof free "$(at free)" '.bytes == 10'
	found released-in-use proof realloc "$(at realloc)"
	found released-in-use proof madvise "$(at persistent)" '.use.call == "MPI_Start"'
	found released-in-use proof madvise "$(at epoch)" '.use.call == "MPI_Put"'
	found released-in-use proof madvise "$(at window)" '.remedy | contains("MPI_Win_free")'
	found released-in-use proof MPI_Win_free "$(at deallocate)" '.use.call == "MPI_Issend"'
	found released-in-use proof free "$(at callback)"
	found released-in-use proof free "$(at short)"
	expect 'any(.unseen[]; contains("freed while active")) and any(.unseen[]; contains("gaps"))'
	expect ".verdict == \"findings\" and .incomplete == [] and (.findings | length) == 16"
}

echo "Ranks are merged when the launcher is inside."
report 1 "$omh" check --json -- "${launch[@]}" -np 2 ./scenes right missed in-use
judge
expect 'all(.findings[]; .ranks == [0, 1]) and .program_status == 0'

echo "The kernel reports what code that is not patched releases."
OMH_NO_SURVEY=scenes report 1 "$omh" check --json -- "${launch[@]}" -np 1 ./scenes missed
if grep -q 'no userfaultfd' report; then
	expect '.incomplete != []'
else
	found missed-release risk 'outside libc' null
fi

echo "A runtime's own hooks end in syscall(), which is not the program's."
report 0 mpi -np 2 --mca pml ucx,ob1 --mca pml_ucx_tls any --mca pml_ucx_devices any \
	--mca mpi_leave_pinned 1 -x UCX_TLS=self,sm "$omh" check -- ./scenes right
[ "$(grep -c '^omh check: no finding in rank 0 of 2' errors)" = 1 ] || fail "$(cat errors)"
[ "$(cat report)" = $'played\nplayed' ] || fail "the program's output was changed: $(cat report)"

echo "A crash keeps its findings, and a stripped program with an odd name gives offsets."
odd=$'odd "\e[31m<b>\xff'
strip -o "$odd" scenes
report 1 mpi -np 1 "$omh" check -- "./$odd" crash
grep -aq 'released  by munmap in odd "?\[31m<b>.*+0x' errors || fail "$(cat errors)"
report 1 mpi -np 1 "$omh" check --json -- "./$odd" crash
expect '.incomplete[0] | contains("before MPI_Finalize")'
expect '.program_status == 134 and (.findings[0].release.stack[0] |
	.offset > 0 and .line == null and (.module | endswith("odd \"\u001b[31m<b>\ufffd")))'

if [ -d "$peer" ]; then
	for library in mpi mpi_abi; do
		echo "MPICH's lib$library."
		$CC -o $library "${flags[@]}" "-D${library^^}" -I"$peer/include" -L"$peer/lib" \
			-Wl,-rpath,"$peer/lib" -l$library
		report 1 "$omh" check --json ./$library right missed in-use
		judge
	done
else
	echo "SKIP: MPICH, which contrib/fetch-peers has not fetched"
fi

echo "What is not watched is said."
report 3 "$omh" check --json true
expect '.verdict == "incomplete" and (.incomplete[0] | contains("no call of MPI"))'
report 7 "$omh" check sh -c 'exit 7'
report 3 "$omh" check --json -- "${launch[@]}" -np 1 ./scenes : -np 1 env -u LD_PRELOAD ./scenes
expect '.checked.ranks == [0] and (.incomplete[0] | contains("some ranks were not watched"))'

echo "A program that fails at once is not called clean, and one that has yet to free is watched."
# With the unwinder linked, as in C++ and Fortran, nothing is freed in loading it.
mpicc -x c -o early - -Wl,--no-as-needed -lgcc_s <<<'#include <mpi.h>
int main(void) { MPI_Init(0, 0); MPI_Finalize(); return 5; }'
report 5 mpi -np 1 "$omh" check --json ./early
expect '.verdict == "incomplete" and (.incomplete[0] | contains("failed before"))'
expect '.incomplete | length == 1'

echo "A report is one write, so that those of two ranks do not mix."
python3 - "$omh" <<'EOF' || fail "the report came in pieces"
import socket, subprocess, sys
ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
subprocess.run([sys.argv[1], "check", "true"], stderr=theirs)
sys.exit(ours.recv(4096).count(b"\n") != 2)
EOF

# refuses STATUS MESSAGE COMMAND...
refuses() {
	report "$1" "${@:3}"
	grep -q -e "$2" errors || fail "${*:3} said: $(cat errors)"
	[ ! -e started ] || fail "${*:3} started the program"
}
refuses 2 'needs a program' "$omh" check --json
refuses 2 'no option --jsno' "$omh" check --jsno touch started
refuses 127 'No such file' "$omh" check ./absent
refuses 127 'write ./scenes' "$omh" check scenes
refuses 125 OMH_MAX_BYTES env OMH_MAX_BYTES=lots "$omh" check touch started
refuses 125 'OMH_MEMORY=none' env OMH_MEMORY=none "$omh" check touch started
refuses 125 'set TMPDIR' env TMPDIR=/nonexistent "$omh" check touch started
if echo 'int main(void) { return 0; }' | $CC -static -x c -o static - 2>/dev/null; then
	refuses 125 'statically linked' "$omh" check ./static
fi
[ -z "$(find logs -name 'omh-check.*')" ] || fail "it left its folder behind"

#!/usr/bin/env bash
# From an MPI program to its report: the lines that it names, and that each cure that it offers works.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need mpicc mpirun python3
omh=$top_builddir/omh source=$top_srcdir/test/tool/halo.c
cd "$scratch"
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader

# record WAY [OPTION...]: leaves the report in the files text and json.
record() {
	mpi -np 2 "$omh" run -o traces/ "${@:2}" ./halo "$1"
	report
}
# Registering is made dear, so that its share does not depend on how long MPI takes to start.
report() {
	"$omh" report --base-us "${BASE_US:-1e7}" traces >text 2>notices
	"$omh" report --base-us "${BASE_US:-1e7}" --json traces >json 2>/dev/null
}
# value EXPRESSION: of the report r, in Python.
value() { python3 -c "import json; r = json.load(open('json')); print($1)"; }
holds() { [ "$(value "$1")" = True ] || fail "not so: $1"$'\n'"$(cat notices text)"; }
line() { grep -n "line: $1" "$source" | cut -d : -f 1; }
# is_at KEY FUNCTION MARK: of the dearest place. Without libdw there are only offsets.
is_at() {
	if pkg-config --exists libdw; then
		holds "r['places'][0]['$1']['text'] == '$2 at halo.c:$(line "$3")'"
	else
		holds "r['places'][0]['$1']['text'].startswith('halo+0x')"
	fi
}

mpicc -g -D_GNU_SOURCE -o halo "$source" -ldl

echo "The report leads with the share at stake, and names the lines that send and free."
record malloc
! grep -q 'every release' notices || skip "no component sees releases here"
is_at sent exchange_halo sent
is_at freed with_malloc freed
holds "open('text').read().startswith('100% or more of the traced time goes to registering')"
holds "r['places'][0]['sent']['text'] + ' has ' in r['answer']"
holds "r['job']['registrations'] == 20 and not r['notices']"

echo "Each cure in the code works."
holds "r['places'][0]['cure'].startswith('Allocate the buffer once')"
record once
holds "r['job']['registrations'] == 2 and not r['places'][0]['cure']"
record growing
holds "r['job']['registrations'] == 20 and 'longest message first' in r['places'][0]['cure']"
record shrinking
holds "r['job']['registrations'] == 2"

echo "So does the line that it offers for malloc."
record filled
holds "r['remedies'][0]['registrations'] == 2 and 'omh protect --keep-memory' in open('text').read()"
read -ra remedy < <(value "r['remedies'][0]['line']")
mpi -np 2 "$omh" "${remedy[@]:1}" "$omh" run -o traces/ ./halo filled
report
# MPI's own first allocations may move the block once in each rank.
holds "r['job']['registrations'] <= 4 and not r['remedies']"

echo "That is not offered for pages that the program unmaps by itself."
record mmap
is_at freed with_mmap unmapped
holds "r['job']['registrations'] == 20 and not r['remedies']"

echo "Where the share is under 1%, it advises nothing."
BASE_US=0 report
holds "r['answer'].endswith('nothing to gain.') and not r['remedies'] and not r['places'][0]['cure']"
! grep -q 'halo.c' text || fail "$(cat text)"

if pkg-config --exists libdw && command -v mpicxx >/dev/null; then
	echo "A vector is freed by the function that owns it, not by a header that was inlined there."
	cat >vector.cc <<-'EOF'
		#include <mpi.h>
		#include <vector>
		__attribute__((noinline)) void owner()
		{
			std::vector<char> halo;
			halo.reserve(40 << 20);
			MPI_Bcast(halo.data(), 1 << 20, MPI_BYTE, 0, MPI_COMM_WORLD);
		}
		int main() { MPI_Init(0, 0); owner(); owner(); return MPI_Finalize(); }
	EOF
	mpicxx -g -O2 -fno-optimize-sibling-calls -DOMPI_SKIP_MPICXX -o vector vector.cc
	mpi -np 1 "$omh" run -o vector.trace ./vector
	"$omh" report --base-us 1e7 vector.trace >text
	grep -q 'are freed in owner at vector.cc:8' text || fail "$(cat text)"
	strip --strip-debug -p vector
	"$omh" report --base-us 1e7 vector.trace >text
	grep -q 'of owner() (vector+0x' text || fail "$(cat text)"
	echo "A procedure of a Fortran module has the name that its author gave it."
	objcopy -p --redefine-sym _Z5ownerv=__halo_MOD_step vector
	"$omh" report --base-us 1e7 vector.trace >text
	grep -q 'of halo::step (vector+0x' text || fail "$(cat text)"
else
	echo "SKIP: C++, since libdw or mpicxx is not installed"
fi

echo "A program that has changed since, or is stripped, gives module and offset."
touch -d 2001-01-01 halo
report
holds "' halo+0x' in r['answer'] and 'has changed' in r['notices'][0]"
strip halo
record malloc
holds "' halo+0x' in r['answer'] and not r['notices']"
record malloc --no-lines
holds "r['answer'].endswith('in each process.') and r['places'][0]['sent'] is None"

echo "A program with a JIT compiler finishes, without the lines that free."
MPI_TIMEOUT=100 record jit
holds "r['places'][0]['sent'] is not None and r['places'][0]['freed'] is None"

echo "A datatype with gaps is copied, and needs no cache."
record gaps
holds "r['job']['peak_bytes'] == 0 and r['processes'][0]['packed_buffers'] == 10"

echo "Small messages are counted, and not written."
record tiny
holds "r['processes'][0]['small_buffers'] == 400000"
[ "$(wc -c <traces/omh-halo.0.trace)" -lt 500000 ] || fail "the trace is large"

echo "A report says when calls went unseen."
record unseen
holds "'went unseen' in r['answer'] and 'as with dlsym' in r['notices'][0]"

record file
holds "r['verdict'] == 'unknown' and 'MPI-IO' in r['notices'][0]"

echo "A smaller run in the same folder is not merged with what is left of the last."
mpi -np 1 "$omh" run -o traces/ ./halo gaps
report
holds "len(r['processes']) == 1 and len(r['runs']) == 2 and r['job']['requests'] == 0"

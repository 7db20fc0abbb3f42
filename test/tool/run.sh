#!/usr/bin/env bash
# omh run with programs that have no MPI: nothing about them changes.
# shellcheck disable=SC2016 # the inner shells expand these
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
mkdir "$scratch/a 100% folder" && cd "$scratch/a 100% folder"

run() { timeout 120 "$top_builddir/omh" run "$@"; }
# exits STATUS MESSAGE ARGUMENT...
exits() {
	local status=0
	run "${@:3}" 2>errors || status=$?
	[ "$status" = "$1" ] || fail "omh run ${*:3}: status $status, not $1"
	[ -z "$2" ] || grep -q -- "$2" errors || fail "omh run ${*:3}: $(cat errors)"
}

echo "Input, output and arguments pass through."
[ "$(echo in | run sh -c 'cat; echo "$1"; echo err >&2' sh '-o  b' 2>errors)" = $'in\n-o  b' ] ||
	fail "standard output"
[ "$(tail -n 1 errors)" = err ] || fail "standard error: $(cat errors)"
[ "$(echo omh-*)" = omh-sh.0.trace ] || fail "cat was traced too: $(ls)"

echo "So do the exit status and signals."
exits 7 '' sh -c 'exit 7'
exits 139 '' sh -c 'ulimit -c 0; kill -SEGV $$'
"$top_builddir/omh" run sh -c 'trap "exit 9" TERM; : >ready; for i in $(seq 1200); do sleep 0.1; done' &
until [ -e ready ] || ! kill -0 $!; do sleep 0.05; done
kill -TERM $!
status=0
wait $! || status=$?
[ "$status" = 9 ] || fail "the program's handler did not get SIGTERM"

echo "Its own failures have their own statuses."
exits 2 'needs a program'
exits 2 'no option --bad' --bad true
exits 127 'cannot run ./absent' ./absent
exits 126 'Permission denied' ./errors
exits 125 'missing/t: No such file' -o missing/t touch ran
exits 125 'Not a directory' -o errors/ touch ran
exits 125 'cannot write the trace' -o errors/%h/t touch ran
exits 2 'not a size' --min-size few touch ran
exits 125 'unknown placeholder' -o 't%d' touch ran
OMH_MAX_BYTES=lots exits 125 'OMH_MAX_BYTES=lots' touch ran
OMH_MEMORY=pacher exits 125 'pacher' touch ran
[ ! -e ran ] || fail "the program ran although it could not be traced"

echo "A folder is made, and OMH_TRACE=off runs the program untraced, but not in silence."
SLURM_JOB_ID=42 run -o 'traces/%j/' sort /dev/null
[ -s traces/42/omh-sort.0.trace ] || fail "files: $(find traces)"
OMH_TRACE=off exits 3 'runs untraced' sh -c '[ -z "${LD_PRELOAD:-}" ] && exit 3'
[ ! -e off ] || fail "off was taken for a name"

echo "A launcher gives up its file to the program that it becomes."
run -o one env A=1 sh -c 'cd / && exec sort /dev/null'
[ "$(echo one*)" = one ] || fail "files: $(ls)"
grep -q '^process.* program:sort$' one || fail "$(cat one)"

echo "A program's name stays text."
name=$'<b>,%\n\xff x'
ln -s "$(type -P sort)" "$name"
run -o named "./$name" /dev/null
grep -q 'program:<b>%2c%25%0a%ff%20x$' named || fail "$(cat named)"

echo "Releases are recorded, or the report says that they were not seen."
cat >release.c <<'EOF'
#include <stdlib.h>
int main(void) { void *volatile block = malloc((64 << 20) - 64); free(block); }
EOF
$CC -o release release.c
run -o released ./release
grep -Eq '^release.*(size:671088[0-9][0-9],|flags:0x10)' released || fail "$(cat released)"
OMH_MEMORY=off exits 0 'will not show every release' -o blind ./release
"$top_builddir/omh" report blind 2>&1 | grep -c 'does not show every release' || fail "no notice"

if [ -e "$top_builddir/libopal_memhooks_ptmalloc.la" ]; then
	echo "With --malloc, so are blocks."
	run --malloc -o blocks ./release
	[ "$(awk '/size:671088[0-9][0-9],/ && /flags:0x[89]/ { print $1 }' blocks | xargs)" = "malloc free" ] ||
		fail "$(cat blocks)"
fi

echo "A static program cannot be traced, and omh says so."
if $CC -static -o static release.c 2>/dev/null; then
	exits 125 'statically linked' ./static
	PATH=$PWD:$PATH exits 125 'statically linked' static
	echo '#! ./static -x' >script && chmod +x script
	exits 125 'static: it is statically linked' ./script
	! $CC -static-pie -o static release.c 2>/dev/null || exits 125 'statically linked' ./static
else
	echo "SKIP: there is no static libc"
fi

echo "Nor can one that changes its user."
cp release privileged
if chown 65534 privileged 2>/dev/null && chmod u+s privileged; then
	exits 125 'gains privileges' ./privileged
else
	echo "SKIP: only root can make such a program"
fi

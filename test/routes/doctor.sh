# shellcheck shell=bash
# omh doctor reaches each verdict for a real cause, and names the remedy.
# shellcheck source=test/routes/common.sh
. "${top_srcdir:?}/test/routes/common.sh"

omh=$top_builddir/omh
[ -x "$omh" ] || skip "the omh tool is not built"
need jq
need_caching OMH_STRICT=0

# examine STATUS [PREFIX...]: the JSON report, for expect.
examine() {
	local wanted=$1 status=0
	shift
	timeout 300 "$@" "$omh" doctor --json >"$scratch/report" || status=$?
	[ $status = "$wanted" ] || fail "$* omh doctor gave $status: $(cat "$scratch/report")"
}

expect() {
	jq -e "def check(name): first(.checks[] | select(.name == name)); $1" "$scratch/report" \
		>/dev/null || fail "not true: $1, in $(jq 'del(.routes)' "$scratch/report")"
}

# refuses STATUS MESSAGE COMMAND...
refuses() {
	local wanted=$1 message=$2 status=0
	shift 2
	"$@" >"$scratch/out" 2>"$scratch/err" || status=$?
	if [ $status != "$wanted" ] || [ -s "$scratch/out" ] || ! grep -q -e "$message" "$scratch/err"; then
		fail "$* gave $status: $(cat "$scratch/err")"
	fi
}

"$omh" doctor --help | grep -q -e --json || fail "--help does not list --json"
refuses 2 --bogus "$omh" doctor --bogus
refuses 2 'no argument' "$omh" doctor extra
refuses 1 OMH_STRICT env OMH_STRICT=perhaps "$omh" doctor

timeout 300 "$omh" doctor --verbose >"$scratch/out" 2>"$scratch/err"
cat "$scratch/out"
[ ! -s "$scratch/err" ] || fail "it wrote to stderr, which is no terminal: $(cat "$scratch/err")"
grep -Eq '^fresh +dlclose' "$scratch/out" || fail "--verbose does not list the routes"
grep -Eq '^(ok|note) +level +(clear|guarded): ' "$scratch/out" || fail "it does not give the level"
grep -Eq '^Verdict: (safe|unproven)\.' "$scratch/out" || fail "there is no good verdict"

examine 1 env OMH_MEMORY=none prlimit --memlock=4194304:
expect '.verdict == "uncached" and (check("hooks") | .status == "failure" and (.remedy | test("OMH_MEMORY")))'
expect 'all(.routes[]; .outcome == "uncached" or .outcome == "absent")'
expect 'check("locked memory") | .status != "ok" and (.detail | test("4 MiB"))'

if OMH_STRICT=1 "$built/routes" --can-cache; then
	examine 0 env OMH_STRICT=1
	expect '.strict and .level == "guarded" and (.level_cause | test("OMH_STRICT|unsurveyed"))'
	expect '(.routes[] | select(.name == "munmap, whole [outside libc]") | .promised and .outcome == "fresh")'
	# userfaultfd alone really does miss routes through libc.
	examine 1 env OMH_MEMORY=uffd
	expect '.verdict == "unsafe" and (check("routes").detail | test("shmat REMAP"))'
else
	echo "SKIP: strict mode, which cannot cache here"
fi

if "$built/deny" userfaultfd true; then
	examine 0 "$built/deny" io_uring_setup "$built/deny" userfaultfd "$built/deny" membarrier
	expect '.verdict == "unproven" and check("pinning").status == "warning"'
	expect 'check("membarrier").status == "warning" and check("userfaultfd").status == "note"'
else
	echo "SKIP: denied system calls, since seccomp filters are not available"
fi

# The device is beside CPU 1.
for cpu in 0 1; do
	if grep -q 'built without hwloc' "$scratch/out" || ! taskset -c $cpu true; then
		echo "SKIP: locality, which needs hwloc and CPU $cpu"
		continue
	fi
	examine 1 env OMH_MEMORY=none HWLOC_THISSYSTEM=1 \
		HWLOC_XMLFILE="$top_srcdir/test/routes/near-device.xml" taskset -c $cpu
	expect "check(\"locality\") | (.status == \"ok\") == ($cpu == 1) and (.detail | test(\"mlx5_0 is near CPUs 1\"))"
done

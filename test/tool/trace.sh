#!/usr/bin/env bash
# OMH_TRACE: what is written, and that no file, thread, signal or child harms it or the host.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
cd "$scratch"

# trace FILE SCENARIO
trace() { OMH_TRACE=$1 timeout 200 "$top_builddir/test/tool/writer" "$2"; }
# holds FILE COUNT SIZE: so many marks of that size.
holds() {
	local found
	found=$(grep -c "^buffer .* size:$3," "$1" || true)
	[ "$found" = "$2" ] || fail "$1 has $found events of size $3, not $2"
}
is_whole() { tail -n 1 "$1" | grep -q '^end => # ns:' || fail "$1 has no end"; }
# survives FILE SCENARIO CAUSE
survives() {
	trace "$1" "$2" 2>&1 >output | cat >errors || fail "$2 was harmed by $1: $(cat errors)"
	[ "$(grep -c "trace.*$3" errors)" = 1 ] || fail "not one warning of '$3': $(cat errors)"
}

echo "Events are spelled as documented."
OMH_MEMORY=none trace spelling spelling
[ "$(head -n 1 spelling)" = "opal_memhooks trace 1" ] || fail "the first line"
sed -n '3,$s/, ns:[0-9]*//p' spelling | diff - <(
	cat <<-'EOF'
		malloc => [0x9e400, 0xa27ff], # size:17408, align:1K, flags:0x8
		free => [0x9e410, 0x9e410], # size:1, align:16, flags:0x8
		map => [0x40000000, 0x40000fff], # size:4096, align:1M
		release => [0xfffffffffff80000, 0xffffffffffffffff], # size:524288, align:512K, flags:0x2
		buffer => [0x201, 0x202], # size:2, align:1, access:0x1
	EOF
)
is_whole spelling

echo "A cache's work is recorded."
status=0
trace cache cache || status=$?
if [ "$status" = 77 ]; then
	echo "SKIP: the cache's events, since no component sees releases here"
else
	kinds=$(awk '/size:1048576,/ { print $1 }' cache | sort | xargs)
	[ "$kinds" = "deregister deregister evict hit invalidate miss miss register register release" ] ||
		fail "recorded: $kinds"
fi

echo "Placeholders are filled in, and a bad one is named."
OMPI_COMM_WORLD_RANK=12 trace 'a.%r.%%.%p' successor
pid=$(sed -n 's/^process => # pid:\([0-9]*\), rank:12, .*/\1/p' a.12.%.*)
[ -f "a.12.%.$pid" ] || fail "no file for rank 12 and pid $pid"
PMI_RANK=../x trace 'b.%r' successor
holds b.0 1 22
trace 'c.%q' successor 2>errors || true
grep -q 'unknown placeholder' errors || fail "%q was accepted"
SLURM_JOB_ID=7/8 trace 'job%j/%h/t' successor
holds "job7%2f8/$(uname -n)/t" 1 22

echo "A folder gets the default name, and is made if its name ends in a slash."
trace new/deep/ successor
holds new/deep/omh-writer.0.trace 1 22
trace new successor
holds new/omh-writer.0.trace 1 22

echo "A switch is no file's name."
mkdir switches
for value in off OFF 0 no false none $'off\r'; do
	(cd switches && trace "$value" successor)
done
[ -z "$(ls switches)" ] || fail "off made a file: $(ls switches)"
(cd switches && trace on successor)
holds switches/omh-writer.0.trace 1 22

echo "Tallies are counted exactly, in a few lines."
trace tallies tallies
[ "$(awk -F '[:,]' '/^small/ { n += $2; bytes += $4 } END { print n, bytes }' tallies)" = \
	"200000 1600000" ] || fail "$(cat tallies)"
[ "$(grep -c '^small' tallies)" -lt 100 ] || fail "too many lines"

echo "A new run replaces a finished trace."
trace b.0 flood
holds b.0 0 22
holds b.0 50000 1

# accounts FILE TOTAL: every record is there or counted, in each thread's order and in time.
accounts() {
	awk -v total="$2" -F '[][, :]+' '
		$1 == "dropped" { seen += $5 }
		$1 == "buffer" {
			seen++
			address = sprintf("%16s", $3)
			if ($11 < ns || ($7 != 9 && address <= last[$7])) disorder++
			ns = $11; last[$7] = address
		}
		END { print seen, "of", total; exit (disorder || seen != total) }' "$1" ||
		fail "$1 lost records, or their order"
	is_whole "$1"
}
echo "Threads and signal handlers lose nothing uncounted."
total=$(OMH_MEMORY=none trace crowd crowd)
accounts crowd "$total"

echo "Records are dropped and counted while a pipe is not read."
OMH_MEMORY=none trace /dev/fd/3 crowd 3>&1 >total | {
	read -r _
	sleep 1.8
	cat
} >slow
accounts slow "$(cat total)"
grep -q '^dropped' slow || echo "(the program was too slow for any to be dropped)"

echo "A hook is no cancellation point."
trace cancel cancel
holds cancel 50000 1

echo "A child never writes in its parent's file."
trace forks forks
holds forks 3 11
holds forks 0 22
[ "$(grep -c '^end' forks)" = 1 ] || fail "the child ended its parent's trace"
trace own.%p forks
[ "$(grep -l size:22, own.*)" != "$(grep -l size:11, own.*)" ] || fail "one file for both"
holds <(cat own.*) 3 11
holds <(cat own.*) 1 22
for scenario in execs orphans; do
	trace $scenario $scenario | cat # which waits for the orphan
	holds $scenario 1 11
	holds $scenario 0 22
	holds $scenario.* 1 22
done

echo "Finalize flushes, and a second init carries on."
trace twice twice
holds twice 1 11
holds twice 0 33
holds twice 1 22
is_whole twice

echo "A killed program leaves what it did until shortly before."
! trace killed killed 2>/dev/null || fail "not killed"
holds killed 2 11

echo "A file that fails gives one warning, and the host goes on."
survives missing/file flood 'No such file'
survives twice/ flood 'directory'
survives /dev/full flood 'No space'
mkfifo fifo
survives fifo flood 'nothing is reading'
(ulimit -f 200 && survives limited flood 'ulimit -f')
survives /dev/fd/3 flood 'pipe' 3> >(head -c 1000 >/dev/null)
survives /dev/fd/3 held_signal 'pipe' 3> >(head -c 1000 >/dev/null)
survives fifo flood 'stopped reading' 3<>fifo
survives closed closed 'closed the trace'
[ ! -s output ] || fail "the trace went into the host's file"

#!/usr/bin/env bash
# omh summary, on records of the stored format and on what else a shared folder may come to hold.
# shellcheck source=test/site/common.sh
. "${top_srcdir:?}/test/site/common.sh"
need jq
export TZ=UTC
stored=$here/record-1.json
mkdir -p site/december
sed -e '1s/^/\xef\xbb\xbf/' -e 's/: 900/: 900.0/' -e 's/$/\r/' "$stored" >site/december/resaved.json
variant() {
	jq "$2" "$stored" >"site/$1.json"
}
unprotected='.verdict = "unprotected" | .unprotected_ranks = 3 | .cause = "UCX is new" | .prevented = 0'
variant node1 "$unprotected"
variant node2 "$unprotected"
variant hostile "$unprotected"' | .program = "\u001b[2J\n%s" | .job = "" | .step = "" | .user = ""'
variant killed '.verdict = "unfinished" | .program = "cp2k" | .began -= 86400 | .prevented = 0'
variant churns '.verdict = "idle" | .advice = {keep_memory: true, percent: 40} | .added_later = [] | .prevented = 0'
variant maps '.registered_again = 5 | .registered_again_cause = "it is a file" | .job = "4712"'

echo "The text, whole."
ends 0 omh summary site
silent
diff - out <<'END'
7 records, one for each node of each job step, from 2026-12-30 to 2026-12-31

        2  28.6%  protected
        0   0.0%  cannot be stale: no cache needed a guard
        1  14.3%  registered no memory
        3  42.9%  NOT protected
        1  14.3%  unfinished: killed, or still running

Of the 5 that needed protection, 40.0% had it.
The caches hit in 90.0% of 7000 look-ups, and pinned at most 1 MiB on one node.
We prevented at least 18 uses of a stale registration.

NOT protected, by program and cause:
  lmp: 2 records, 6 ranks
    UCX is new
    latest: job 4711.0 of ada
  ?[2J?%s: 1 record, 3 ranks
    UCX is new
    latest: a job of uid 1000

Unfinished, by program:
  cp2k: 1 record, 4 ranks
    latest: job 4711.0 of ada

Memory was registered again, because we could not prove it fresh:
  lmp: 1 record, 5 times
    it is a file
    latest: job 4712.0 of ada

These would gain from omh protect --keep-memory:
  lmp: 1 record, up to 40% of the processor time
    latest: job 4711.0 of ada
END
ends 0 omh summary --json site
holds '.records == 7 and .protected_share == 0.4 and .totals.prevented == 18 and .verdicts.idle == 1 and
	.unprotected[1].program == "\u001b[2J\n%s" and .advice[0].user == "ada"' out
jq 'del(.skipped, .skipped_files)' out >clean

echo "Each bad file is named with its fault, and changes nothing else."
sed 's/1}/1},/' "$stored" >site/comma
variant newer '.version = 2'
variant negative '.hits = -1'
variant verdict '.verdict = "fine"'
echo '{"name": "package"}' >site/foreign.json
echo 'Dear administrator' >site/letter
head -c 70000 /dev/zero >site/large
mkfifo site/pipe
ln -s .. site/loop
cp "$stored" site/.draft
ends 0 omh summary --json site
jq 'del(.skipped, .skipped_files)' out | diff clean - || fail "a bad file was counted"
for fault in 'newer.json: it has version 2.*newer omh' 'negative.json: it is damaged: "hits"' \
	'verdict.json: .*no verdict "fine"' 'foreign.json: it is JSON, but not' 'letter: it is not a job record' \
	'comma: it is not a job record' 'large: it is too large' 'pipe: it is not a plain file' 'loop: it is not a plain file'; do
	grep -q "^omh: skipped site/$fault" err || fail "it did not say: $fault"
done
holds '.skipped == 9 and (.skipped_files | length) == 9' out

echo "A record that is cut short anywhere is called truncated."
mkdir cuts
text=$(<"$stored")
for ((length = 0; length < ${#text}; length++)); do printf %s "${text:0:length}" >"cuts/$length"; done
omh summary --json cuts >out 2>err
holds ".records == 0 and .skipped == ${#text} and all(.skipped_files[]; .why == \"it is truncated\")" out

echo "An entry names its five latest jobs, in whatever order they are read."
mkdir many
for job in 3 9 1 7 5 8 2 6 4; do
	sed -e 's/"protected"/"unfinished"/' -e "s/4711/$job/" -e "s/1798675200/179867520$job/" "$stored" >"many/$job"
done
ends 0 omh summary many
grep -q 'latest: job 9.0 of ada, job 8.0 of ada, job 7.0 of ada, job 6.0 of ada, job 5.0 of ada$' out ||
	fail "those are not the latest"

ends 1 omh summary missing
says_only 'cannot read missing: No such file'
ends 2 omh summary
says_only 'needs the folder'
mkdir empty
ends 0 omh summary empty
grep -q '^There are no records' out || fail "an empty folder is not called so"

#!/usr/bin/env bash
# Seeded small programs: omh check finds nothing in the correct ones, and each planted early free at
# its line. Moving the free back is the remedy that it offers, so this also shows that to work.
# SEEDS and PROGRAMS (at most 250) choose a longer run.
# shellcheck source=test/check/common.sh
. "${top_srcdir:?}/test/check/common.sh"
need mpicc "${MPIRUN:-mpirun}" python3
need_lines
cd "$scratch"
$CC -shared -fPIC -o libspare.so "$here/spare.c"

# try COMPILER...
try() {
	local flags=(-g -w programs.c -L. "-Wl,-rpath,$scratch" -lspare)
	"$@" "${flags[@]}" "${libraries[@]}" -o right
	report 0 "$omh" check --json -- "${launch[@]}" -np 2 ./right
	expect '.verdict == "clean" and .checked.ranks == [0, 1]'
	"$@" "${flags[@]}" "${libraries[@]}" -DPLANT -o wrong
	report 1 "$omh" check --json -- "${launch[@]}" -np 2 ./wrong
	expect '.program_status == 0 and all(.findings[]; .certainty == "proof" and .ranks == [0, 1])'
	diff <(jq -c '.[] | [.use, .release]' planted.json | sort) \
		<(jq -c '.findings[] | [.use, .release | .stack[0].line]' report | sort) ||
		fail "these lines of use and release differ, with seed $seed: < planted, > found"
	echo "$1, seed $seed: $(jq '.findings | length' report) found, and none without them"
}

for seed in ${SEEDS:-1}; do
	python3 "$here/generate.py" "$seed" "${PROGRAMS:-36}"
	libraries=()
	try mpicc
	if [ -d "$peer" ]; then
		libraries=(-I"$peer/include" -L"$peer/lib" "-Wl,-rpath,$peer/lib" -lmpi)
		MPIRUN=$peer/bin/mpiexec.gforker try "$CC"
	else
		echo "SKIP: MPICH, which contrib/fetch-peers has not fetched"
	fi
done

# shellcheck shell=bash
# Sourced by the tests that hold our declarations to a vendor's own headers. HEADERS may name a
# folder of newer ones, to be searched first.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need "${CXX%% *}"

# compare VENDOR OUR_HEADER FLAGS...
compare() {
	local test=$top_srcdir/test/device/headers/$1.cc ours=$2 name count=0
	shift 2
	# shellcheck disable=SC2206 # CXX may have options
	local compile=($CXX -std=c++17 -fsyntax-only ${HEADERS:+-isystem "$HEADERS"} "$@" "$test")
	"${compile[@]}" -I"$top_srcdir" || fail "$ours differs from the vendor's headers"

	# With one added to each of our constants, it must complain of every one.
	mkdir -p "$scratch/${ours%/*}" "$scratch/components/device/common"
	touch "$scratch/components/device/common/runtimes.h"
	sed -E 's/^(\t[A-Z0-9_]+ = )/&1 + /; s/^(#define [A-Z0-9_]+ )\(/&1 + (/' \
		"$top_srcdir/$ours" >"$scratch/$ours"
	! "${compile[0]}" --version | grep -q clang || compile+=(-ferror-limit=0)
	"${compile[@]}" -I"$scratch" 2>"$scratch/errors" || true
	while read -r name; do
		grep -Eq "error: .*\b$name differs" "$scratch/errors" || fail "$name is not compared"
		count=$((count + 1))
	done < <(sed -En 's/^(\t|#define )([A-Z0-9_]+) (= )?1 \+ .*/\2/p' "$scratch/$ours")
	[ "$count" -gt 0 ] || fail "$ours has no constants"
	echo "$ours agrees, and a change to any of its $count constants would be noticed"
}

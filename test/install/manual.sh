#!/usr/bin/env bash
# Run by installed.sh: builds the programs that the manual shows, and runs its commands as they stand.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
prefix=${1:?usage: manual.sh PREFIX}
pages=("$top_srcdir"/README.md "$top_srcdir"/docs/*.md)
cd "$scratch"
python3 "$top_srcdir/test/install/manual.py" "$top_srcdir" "$prefix"

awk '/^```c$/ { out = "shown" ++n ".c"; next } /^```/ { out = "" } out { print >out }' "${pages[@]}"
for shown in shown*.c; do
	read -ra flags <<<"$(pkg-config --cflags --libs "$(sed -n 's/^#include <\(opal_memhooks.*\)\.h>/\1/p' "$shown")")"
	cc -Wall -Werror -c "$shown" "${flags[@]}" -o shown.o
	! grep -q '^int main(' "$shown" || { cc shown.o "${flags[@]}" -o shown && ./shown; } || fail "$(<"$shown")"
done

cp "$prefix"/share/doc/opal_memhooks/examples/*.c .
mpicc -g "$top_srcdir/contrib/omh/protect/example.c" -o program
mkdir records
mpirun() {
	mpi "$@"
}

count=0
while IFS= read -r -u 3 command; do
	case $command in
	# installed.sh has just done as these do.
	contrib/quickstart* | ./autogen.sh* | 'mkdir -p build'* | *./configure* | 'make uninstall') continue ;;
	# These need a cluster, or its administrator. make check-slurm runs their like.
	srun* | 'install -d'*) continue ;;
	esac
	status=0
	eval "${command//\/shared\/omh-records/$scratch/records}" >output 2>&1 || status=$?
	# The doctor judges the machine, and the transport example needs io_uring.
	[[ $status == 0 || $status == 77 || ($status != 2 && $status -lt 124 && $command == *doctor*) ]] ||
		fail "$command: status $status: $(tail -n 20 output)"
	count=$((count + 1))
done 3< <(awk '/^```/ { kind = substr($0, 4); next }
	kind == "sh" || (kind == "console" && sub(/^\$ /, "")) { sub(/ +# .*/, ""); if (!seen[$0]++) print }' "${pages[@]}")
[ "$count" -ge 12 ] || fail "found only $count commands in the manual"
echo "$count commands of the manual ran."

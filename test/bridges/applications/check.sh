#!/usr/bin/env bash
# Unmodified programs, stock and under omh protect, over shared memory and over a path that registers
# memory. Their results must be equal, and under 1% of their processor time may be in our code.
# APPLICATIONS chooses among those of launch.sh.
# shellcheck source=test/protect/common.sh
. "${top_srcdir:?}/test/protect/common.sh"
# shellcheck source=test/bridges/applications/launch.sh
. "$top_srcdir/test/bridges/applications/launch.sh"
export LC_ALL=C
need "${MPIRUN:-mpirun}" perf
perf record -q -e cpu-clock -o samples true 2>/dev/null || skip "perf may not sample here"
read -ra chosen <<<"${APPLICATIONS:-${applications[*]}}"
for name in "${chosen[@]}"; do
	missing=$(application_missing "$name")
	[ -z "$missing" ] || skip "install $missing"
done

# launch NAME PATH PREFIX...: the results go to standard output, and the rest to the file log.
launch() {
	local options=(--mca btl 'self,vader')
	# Every message then goes through the ofi BTL, which registers even over loopback sockets.
	[ "$2" = shared ] || options=(--mca btl 'self,ofi' --mca btl_ofi_mode 2
		--mca btl_ofi_provider_include sockets -x FI_PROVIDER=sockets -x FI_SOCKETS_IFACE=lo
		--mca opal_common_ofi_provider_include sockets -x FI_SOCKETS_PE_WAITTIME=0)
	application_prepare "$1"
	mpi -np 2 --mca pml ob1 --mca mtl '^ofi,psm,psm2' "${options[@]}" "${@:3}" \
		"${application_command[@]}" >log 2>&1 || fail "$1 failed: $(tail log)"
	application_result "$1" log || fail "$1 failed its own checks: $(tail log)"
}

# Prints all samples, and ours. The patcher's stubs are in no file, so all such code counts as ours.
count_samples() {
	local file
	for file in samples.*; do
		perf script -i "$file" -F ip,dso
	done | awk '{ all++ } /opal_memhooks|_omh\.so|\/omh\)|perf-[0-9]+\.map|unknown/ { ours++ }
		END { print all + 0, ours + 0 }'
	rm samples.*
}

# shellcheck disable=SC2016 # each rank's shell expands these
sampled=(sh -c 'exec perf record -q -N -e cpu-clock -F 4000 -o "samples.$$" -- "$@"' sh)
echo '| Program | Path | Results | Hits | Misses | Samples | In our code |'
echo '|---|---|---|---|---|---|---|'
for name in "${chosen[@]}"; do
	for path in shared registering; do
		launch "$name" "$path" >expected
		launch "$name" "$path" "${sampled[@]}" omh protect --require -- >result
		diff expected result || fail "$name gave other results under omh protect"
		counts=$(sed -n 's/.*omh protect.* with \([0-9]*\) hits* and \([0-9]*\) miss.*/\1 | \2/p' log)
		[ "$path" = shared ] || [[ $counts == [1-9]* ]] || fail "$name had no hit: $(tail -n 1 log)"
		read -r all ours < <(count_samples)
		echo "| $name | $path | same | ${counts:-0 | 0} | $all |" \
			"$(awk "BEGIN { printf \"%.2f%%\", 100 * $ours / $all }") |"
		((all >= 1000)) || fail "that is too few samples to judge"
		((ours * 100 < all)) || fail "1% or more of the processor time is in our code"
	done
done

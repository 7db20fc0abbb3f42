#!/usr/bin/env bash
# Unmodified programs with and without the Open MPI bridge: equal results, events, and run time.
# ROUNDS (5) sets the repeats. With fewer than 3 the times are printed but not judged.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
# shellcheck source=test/bridges/applications/launch.sh
. "$here/applications/launch.sh"
export LC_ALL=C
rounds=${ROUNDS:-5}
[[ $rounds =~ ^[1-9][0-9]{0,2}$ ]] || fail "ROUNDS must be a number from 1 to 999"
need "${MPIRUN:-mpirun}"
for name in "${applications[@]}"; do
	missing=$(application_missing "$name")
	[ -z "$missing" ] || skip "install $missing"
done
find_components
cd "$scratch"

# measure NAME MODE: adds a line, "seconds events", to NAME.MODE.
measure() {
	local options=() start end events
	[ "$2" = stock ] || options=("${bridge[@]}" --mca memory omh)
	application_prepare "$1"
	start=$EPOCHREALTIME
	mpi -np 2 --mca pml ob1 --mca btl self,vader "${options[@]}" "${application_command[@]}" \
		>log 2>&1 || fail "$1 ($2) failed: $(tail log)"
	end=$EPOCHREALTIME
	application_result "$1" log >result || fail "$1 ($2) failed its own checks: $(tail log)"
	[ -f "$1.expected" ] || cp result "$1.expected"
	diff "$1.expected" result || fail "$1 ($2) gave other results"
	events=$(awk -F events= '/bridge=ompi-hook/ { sum += $2 } END { print sum + 0 }' log)
	[ "$2" = stock ] || [ "$events" -gt 0 ] || fail "$1: the bridge counted no events"
	awk "BEGIN { print $end - $start, $events }" >>"$1.$2"
}

# summary FILE: the median time, the range of the times, and the median run's events.
summary() {
	sort -g "$1" | awk '{ time[NR] = $1; events[NR] = $2 } END {
		low = int((NR + 1) / 2)
		print (time[low] + time[NR + 1 - low]) / 2, time[NR] - time[1], events[low] }'
}

for ((round = 1; round <= rounds; round++)); do
	echo "round $round of $rounds" >&2
	modes=(stock bridged)
	((round % 2)) || modes=(bridged stock)
	for name in "${applications[@]}"; do
		for mode in "${modes[@]}"; do
			measure "$name" "$mode"
		done
	done
done

echo '| Program | Results | Events | Stock, s | Bridged, s | Change | Noise |'
echo '|---|---|---|---|---|---|---|'
slower=()
for name in "${applications[@]}"; do
	echo "$name $(summary "$name.stock") $(summary "$name.bridged")" | awk -v rounds="$rounds" '{
		change = 100 * ($5 / $2 - 1); noise = 100 * $3 / $2
		printf "| %s | same | %d | %.2f | %.2f | %+.1f%% | %.1f%% |\n", $1, $7, $2, $5, change, noise
		exit rounds >= 3 && change > 2 && change > noise }' || slower+=("$name")
done
[ "${#slower[@]}" = 0 ] || fail "slower by more than 2% and more than the noise: ${slower[*]}"

# shellcheck shell=bash
# Sourced by the tests of what a site sees.
# shellcheck source=test/protect/common.sh
. "${top_srcdir:?run this through make}/test/protect/common.sh"
here=$top_srcdir/test/site
# shellcheck disable=SC2034 # for whoever sources this
idle=': nothing registered memory'
# The tests may themselves run in a job.
unset "${!SLURM_@}" "${!PMI@}" "${!PALS_@}" "${!FLUX_@}"

build_rank() {
	"${compiler[@]}" -shared -fPIC -o libmpi.so "$here/mock_mpi.c"
	"${compiler[@]}" -fPIC -I"$top_srcdir" -I"$top_srcdir/opal_memhooks" -o rank "$here/rank.c" \
		"$top_srcdir/components/bridge/job/report.c" -L. -lmpi -Wl,-rpath,"$scratch"
}

# loaded COMMAND...: as with the module.
loaded() {
	LD_PRELOAD=$libs/libopal_memhooks_protect.so "$@"
}

# step SCRIPT...: one rank for each script, as srun would start them. The status is the highest.
steps=0
step() {
	local script status=0 ranks=() rank
	steps=$((steps + 1))
	for script; do
		SLURM_JOB_ID=$$ SLURM_STEP_ID=${STEP:-$steps} SLURM_NODEID=2 SLURM_PROCID=${#ranks[@]} \
			SLURM_STEP_TASKS_PER_NODE="7(x2),$#" PMI_RANK=${#ranks[@]} \
			MEET_RANKS=$# MEET_FILE=$scratch/meet.$steps sh -c "$script" &
		ranks+=($!)
	done
	for rank in "${ranks[@]}"; do wait "$rank" || status=$(($? > status ? $? : status)); done
	return "$status"
}

# holds FILTER FILE...: jq finds it true of each.
holds() {
	jq -se "length > 0 and all(.[]; $1)" "${@:2}" >/dev/null || fail "not so: $1, in $(cat "${@:2}")"
}

# For a private mount, which needs no privileges where user namespaces are allowed.
can_mount() {
	unshare -rm mount -t tmpfs none /dev/shm 2>/dev/null ||
		{ echo "SKIP: $1: there are no private mounts here" && false; }
}

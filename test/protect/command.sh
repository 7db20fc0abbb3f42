#!/usr/bin/env bash
# omh protect and omh env with no MPI: what passes through, bad input, and one line for a node.
# shellcheck source=test/protect/common.sh
# shellcheck disable=SC2016 # the inner shells expand these
. "${top_srcdir:?}/test/protect/common.sh"
idle=': nothing registered memory'

echo "Input, output, arguments, the pid, signals and the exit status are the program's."
ends 0 omh protect -- cat <<<"in"
printed "in"
says_only "$idle"
ends 0 omh protect printf '%s|' --strict 'a b' ''
printed '--strict|a b||'
ends 7 omh protect --require sh -c 'exit 7'
says_only "$idle"
ends 0 bash -c 'echo $$; exec omh protect --quiet sh -c "echo \$\$"'
[ "$(uniq out | wc -l)" = 1 ] || fail "the program has another pid"
silent
ends 143 omh protect sh -c 'rm -r "$OPAL_MEMHOOKS_OUTCOMES"; kill -TERM $$'

echo "Children and programs that are replaced say nothing, and nothing is left behind."
ends 0 omh protect env bash -c '(ls >/dev/null); printenv OPAL_MEMHOOKS_OUTCOMES; :'
says_only "$idle"
! compgen -G "$(<out)*" || fail "the job's folder is still there"

echo "The next job removes what a killed one left, but not while that runs."
ends 137 omh protect sh -c 'echo "$OPAL_MEMHOOKS_OUTCOMES"; kill -KILL $$'
killed=$(<out)
touch -d '2 minutes ago' "$killed"
ends 0 omh protect --quiet sh -c 'touch -d "2 minutes ago" "$OPAL_MEMHOOKS_OUTCOMES"
	env -u OPAL_MEMHOOKS_OUTCOMES omh protect true; test -d "$OPAL_MEMHOOKS_OUTCOMES"'
[ ! -e "$killed" ] || fail "an abandoned folder is still there"

echo "It adds to the user's lists, once."
ends 0 env LD_PRELOAD=libm.so.6 OMPI_MCA_mca_base_component_path=/mine omh protect omh protect \
	sh -c 'env | grep "^LD_PRELOAD\|^OMPI_MCA"'
says_only "$idle"
grep -q '^LD_PRELOAD=libm.so.6:.*/libopal_memhooks_protect.so' out || fail "LD_PRELOAD was not added to"
[ ! -e "$libs/mca_hook_omh.so" ] || grep -Fqx "OMPI_MCA_opal_mca_base_component_path=$(realpath "$libs"):/mine" out ||
	fail "the component path was not added to"
[ "$(grep ^LD_PRELOAD= out | grep -o _protect.so | wc -l)" = 1 ] || fail "a preload was added twice"

echo "Bad input gives one message, and the program does not start."
ends 2 omh protect
says_only 'needs a program'
ends 2 omh protect --stirct touch ran
says_only 'no option --stirct'
ends 127 omh protect ./missing
says_only 'cannot run ./missing'
ends 126 omh protect "$scratch"
says_only 'cannot run'
printf '#!/missing\n' >orphan
printf '#!/bin/sh\r\n' >dos
chmod +x orphan dos
ends 127 omh protect ./orphan
says_only 'cannot run ./orphan: its interpreter, /missing, is missing$'
ends 127 omh protect ./dos
says_only 'cannot run ./dos: its interpreter, /bin/sh, is followed by a carriage return'
if echo 'int main(void) { return 0; }' | "${compiler[@]}" -static -x c -o static - 2>/dev/null; then
	ends 125 omh protect ./static
	says_only 'cannot protect ./static: it is statically linked \(.+\)'
fi
for setting in OMH_STRICT=maybe OMH_STRCT=1 OMH_MAX_BYTES=lots OPAL_MEMHOOKS_REQUIRE=please \
	OMH_REQUIRE=on OPAL_MEMHOOKS_REQUIRED=on OPAL_MEMHOOKS_STRICT=on; do
	ends 125 env "$setting" omh protect touch ran
	says_only "${setting%=*}"
	ends 1 env "$setting" sh -c 'eval "$(omh env)" && touch ran'
	says_only "${setting%=*}"
done
[ ! -e ran ] || fail "the program started"

echo "A stray variable is ignored, and omh info lists it."
ends 0 env OMH_HOME=/opt/omh OMH_MAX_BYTES=unlimited OPAL_MEMHOOKS_ROOT=/opt/omh \
	OPAL_MEMHOOKS_REPORT=off omh protect --quiet true
silent
ends 0 env OMH_HOME=/opt/omh omh info
grep -qx 'OMH_HOME=/opt/omh (ignored)' out || fail "omh info does not list it"

# step ARGUMENT...: three ranks with the variables of a Slurm step's third node, the last one late.
step() {
	local delay status=0 ranks=() rank
	for delay in 0 0 0.1; do
		(sleep "$delay" && SLURM_JOB_ID=$$ SLURM_STEP_ID=$steps SLURM_NODEID=2 \
			SLURM_STEP_TASKS_PER_NODE='5(x2),3' exec "$@") &
		ranks+=($!)
	done
	for rank in "${ranks[@]}"; do wait "$rank" || status=$?; done
	steps=$((steps + 1))
	return "$status"
}
steps=0
echo "A node's ranks speak once."
ends 0 step omh protect true
says_only ", 3 ranks]$idle"
ends 127 step omh protect ./missing
says_only 'cannot run ./missing'

echo "The line does not speak for a rank that dropped the preload."
export OMPI_COMM_WORLD_LOCAL_SIZE=2 PMIX_NAMESPACE=dropped.$$
ends 0 omh protect env -u LD_PRELOAD true
ends 0 omh protect true
says_only ", only 1 of 2 ranks]$idle"
unset OMPI_COMM_WORLD_LOCAL_SIZE PMIX_NAMESPACE

echo "omh env gives what omh protect sets, and only ranks then speak."
export OMPI_MCA_mca_base_component_path="/it's \$(touch ran) mine"
omh protect --strict --require --quiet env | grep -v '^_=\|_OUTCOMES=\|^ASAN_\|^FI_' | sort >by-protect
(eval "$(omh env --strict --require --quiet)" && env) | grep -v '^_=\|^ASAN_\|^FI_' | sort >by-env
diff <(grep -v ^SHLVL by-protect) <(grep -v ^SHLVL by-env) || fail "omh env differs from omh protect"
[ ! -e ran ] || fail "the shell ran a value"
settings=$(omh env)
ends 0 sh -c "$settings ls / >/dev/null"
silent
ends 0 step sh -c "$settings exec env true"
says_only ", 3 ranks]$idle"

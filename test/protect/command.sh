#!/usr/bin/env bash
# omh protect and omh env with no MPI: what passes through, bad input, and the way in and out.
# shellcheck source=test/protect/common.sh
# shellcheck disable=SC2016,SC2030,SC2031 # inner shells expand these, and keep what they set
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
ends 143 omh protect sh -c 'kill -TERM $$'

echo "It adds to the user's list of preloads, once."
ends 0 env LD_PRELOAD=libm.so.6 omh protect omh protect printenv LD_PRELOAD
says_only "$idle"
grep -q '^libm.so.6:.*/libopal_memhooks_protect.so' out || fail "LD_PRELOAD was not added to"
[ "$(grep -o _protect.so out | wc -l)" = 1 ] || fail "the preload was added twice"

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

echo "One setting opts out, of the site's demands too, but not of the user's own."
ends 0 env OMH_PROTECT=off OPAL_MEMHOOKS_REQUIRE=on OMH_STRICT=maybe omh protect sh -c 'echo "${LD_PRELOAD-}${ASAN_OPTIONS-}"'
printed ''
silent
ends 0 omh protect env OMH_PROTECT=off true
silent
ends 125 env OMH_PROTECT=off omh protect --require touch ran
says_only 'cannot be met while OMH_PROTECT is off'

variables() {
	"$@" env | grep -v '^_=\|^SHLVL=\|^ASAN_\|^OPAL_MEMHOOKS_\(RANK\|UNDO\)=' | sort
}
echo "omh env gives what omh protect sets, as text."
options=(--strict --require --quiet --keep-memory --verbs-cache)
hostile="/it's;\$(touch\${IFS}ran)"
(export LD_PRELOAD=$hostile && variables omh protect "${options[@]}") >by-protect 2>/dev/null
(export LD_PRELOAD=$hostile && eval "$(omh env "${options[@]}")" && variables) >by-env 2>/dev/null
diff by-protect by-env || fail "omh env differs from omh protect"
[ "$(grep -Ec '^(OMH|OPAL_MEMHOOKS)_(STRICT|REQUIRE|QUIET|KEEP_MEMORY|VERBS_CACHE)=1$' by-env)" = 5 ] ||
	fail "an option set nothing"
[ ! -e ran ] || fail "the shell ran a value"

echo "omh env --unset undoes any number of omh env, and nothing else."
for before in : 'export LD_PRELOAD="libm.so.6 libdl.so.2" OMH_STRICT=off OPAL_MEMHOOKS_QUIET=1' \
	"export LD_PRELOAD=$libs/libopal_memhooks_protect.so"; do
	(
		eval "$before"
		env | sort >before
		eval "$(omh env --strict --quiet)"
		eval "$(omh env --require --strict)"
		eval "$(omh env --unset)"
		env | sort | diff before -
	) || fail "after '$before', the environment is not as it was"
done
ends 0 sh -c 'eval "$(omh env)"; LD_PRELOAD=$LD_PRELOAD:libm.so.6; eval "$(omh env --unset)"; echo "$LD_PRELOAD"'
printed libm.so.6

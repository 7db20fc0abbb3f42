#!/usr/bin/env bash
# make soak-limited: the soak as most users would run it, with 8 MiB of locked memory and no
# privilege that lifts the limit. Root runs it as nobody, who must be able to read the build.
# shellcheck source=test/common.sh
. "${top_srcdir:?run this through make}/test/common.sh"

user=()
if [ "$(id -u)" = 0 ]; then
	need setpriv
	user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	"${user[@]}" test -x "$top_builddir/test/routes/soak" || skip "nobody cannot read $top_builddir"
fi
ulimit -l 8192 || skip "the locked-memory limit is under 8 MiB"
"${user[@]}" bash "$top_srcdir/test/routes/soak.sh" "${1:?seconds}" "$(date +%s)"

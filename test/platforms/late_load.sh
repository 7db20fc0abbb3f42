# shellcheck shell=bash
# Python and MPI load this library late, when other modules have taken most of the static TLS.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
library=$top_builddir/.libs/libopal_memhooks.so
[ -f "$library" ] || skip "this build has no shared library"

cd "$scratch"
$CC -o late_load "$top_srcdir/test/platforms/late_load.c" -ldl
$CC -shared -fPIC -ftls-model=initial-exec -x c -o filler - <<<'
	static _Thread_local long long word;
	long long *address(void) { return &word; }'
tee {0..254}.so <filler >/dev/null
./late_load "$scratch" "$library"

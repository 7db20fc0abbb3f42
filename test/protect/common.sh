# shellcheck shell=bash
# Sourced by the tests of omh protect.
# shellcheck source=test/common.sh
. "${top_srcdir:?run this through make}/test/common.sh"
# shellcheck disable=SC2034 # for whoever sources this
here=$top_srcdir/test/protect
libs=$top_builddir/.libs
# The program itself: libtool's script around it would take any preload, and be the rank.
export PATH=$libs:$PATH LD_LIBRARY_PATH=$libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
read -ra compiler <<<"$CC -std=gnu11 -D_GNU_SOURCE -pthread -g"
grep -q 'OMH_MEMORY_COMPONENTS.*(patcher)' "$top_builddir/config.h" || skip "this build has no patcher"
cd "$scratch"

# ends STATUS COMMAND...: its output is kept in the files out and err.
ends() {
	local status=0
	echo "--- ${*:2}"
	"${@:2}" >out 2>err || status=$?
	cat out err
	[ "$status" = "$1" ] || fail "the exit status is $status, not $1"
}

printed() {
	[ "$(<out)" = "$1" ] || fail "the output is not: $1"
}

# says PATTERN: omh said one line, and this is it.
says() {
	[ "$(grep -Ec '^(omh|opal_memhooks)' err)" = 1 ] || fail "omh did not say exactly one line"
	grep -Eq -- "^omh.*$1" err || fail "omh did not say: $1"
}

# says_only PATTERN: and nobody else said anything.
says_only() {
	says "$1"
	[ "$(wc -l <err)" = 1 ] || fail "there is noise"
}

silent() {
	[ ! -s err ] || fail "something was said"
}

# build_with MPI OUTPUT SOURCE...: MPI is "system", or a peer. Its mpicc may want its own compiler.
build_with() {
	local flags=(-I"$PEERS/$1/include" -L"$PEERS/$1/lib" "-Wl,-rpath,$PEERS/$1/lib" -lmpi)
	[ "$1" != system ] || read -ra flags <<<"$(pkg-config --cflags --libs ompi-c)"
	"${compiler[@]}" -I"$top_srcdir/opal_memhooks" -o "${@:2}" "${flags[@]}"
}

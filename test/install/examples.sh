#!/usr/bin/env bash
# Run by installed.sh: the installed examples build with pkg-config alone, and work. The one that is
# a backend also shows what the framework does with backends from outside.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
prefix=${1:?usage: examples.sh PREFIX}
cd "$scratch"
cp "$prefix"/share/doc/opal_memhooks/examples/*.c "$top_srcdir/test/install/pool_user.c" .

# build MODULE ARGUMENT...
build() {
	# shellcheck disable=SC2046 # one word for each flag
	cc -Wall -Wextra -Werror "${@:2}" $(pkg-config --cflags --libs "$1")
}

build opal_memhooks callback.c -o callback
[ "$(./callback)" = "the buffer was released" ] || fail "the callback example"
if pkg-config --exists opal_memhooks_uring; then
	build opal_memhooks_uring transport.c -o transport
	status=0
	./transport >sent || status=$?
	[[ $status == 77 || $status:$(<sent) == $'0:old pages\nnew pages' ]] || fail "the transport example"
	[ $status = 0 ] || echo "SKIP: the transport example, since io_uring is denied"
fi

# backend FOLDER SED_SCRIPT: the example backend, changed so.
backend() {
	mkdir -p "$1"
	sed "$2" pool.c >"$1/pool.c"
	build opal_memhooks -shared -fPIC -Wno-unused "$1/pool.c" -o "$1/pool.so"
}

# lists BACKENDS PATTERN
lists() {
	OMH_BACKENDS=$1 omh info >said 2>warned || fail "omh info with $1: $(cat said warned)"
	grep -Eq "$2" said || fail "with $1, omh info does not say '$2': $(cat said)"
}

backend 'a folder' ''
backend deaf 's/is_open = true/is_open = false/'
backend later 's/^OMH_BACKEND.*/const struct omh_backend omh_backend = { 99, NULL };/'
backend plain '/^OMH_BACKEND/d'
backend redundant 's/OMH_SEES_OWN/OMH_SEES_CALLS/'
cp 'a folder/pool.so' renamed.so
on='^pool +1.0 +10 .* on: it passed its self-test'
lists 'a folder' "$on"
[ ! -s warned ] || fail "a good backend gave a warning: $(cat warned)"
lists " $PWD/a folder/pool.so :later:" "$on"
lists deaf '^pool .* off: it did not report the release'
lists redundant '^pool .* off: the open components see all'
lists plain '^pool .* off: .*undefined symbol: omh_backend'
lists renamed.so '^renamed .* off: .*must have the name'
lists missing.so '^missing .* off: .*No such file'
lists later '^pool .* off: .*built for version 99 of component.h'
grep -q 'a backend is not used: .*version 99' warned || fail "a declined backend gave no warning"
OMH_MEMORY=^pool lists 'a folder' '^pool .* off: OMH_MEMORY leaves it out'

build opal_memhooks_null -D_GNU_SOURCE pool_user.c -o pool_user -ldl -Wl,-rpath,"$prefix/lib"
# user_gives STATUS WHAT COMMAND...
user_gives() {
	local status=0
	"${@:3}" || status=$?
	[ $status = "$1" ] || fail "$2 (status $status)"
}
pool="$PWD/a folder/pool.so"
user_gives 1 "a backend that was not asked for is in use" ./pool_user "$pool"
user_gives 0 "the backend's release left a region cached" env OMH_BACKENDS="$pool" ./pool_user "$pool"
user_gives 0 "caching outlived the backend" env LOSE=1 OMH_BACKENDS="$pool" ./pool_user "$pool"

folder=$(pkg-config --variable=backenddir opal_memhooks)
install -D "$pool" "$folder/pool.so"
user_gives 0 "the installed folder is not searched" ./pool_user "$folder/pool.so"
rm -r "$folder"

# A change of group is as privileged as one of user, and leaves the scratch folders readable.
if [ "$(id -u)" = 0 ] && ! findmnt -no OPTIONS -T . | grep -qw nosuid; then
	chgrp 65534 pool_user
	chmod g+s pool_user
	user_gives 1 "a set-group-ID program took a backend from its environment" \
		env OMH_BACKENDS="$pool" ./pool_user "$pool"
else
	echo "SKIP: the set-group-ID program, which needs root and a file system that allows it"
fi

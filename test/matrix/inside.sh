# shellcheck shell=bash
# inside.sh BUILD_FOLDER PROTECTIONS: one row of the matrix, in its guest. On another processor only
# bash and our own programs can run, so this prints sections and leaves the judging to run.
built=$1 protections=$2 status=0
export LD_LIBRARY_PATH=$built/.libs ROUTES_PLUGIN=$built/.libs/routes_plugin.so
unset "${!OMH_@}"

# program PATH ARGUMENT...: libtool's wrapper scripts cannot run here.
program() {
	local path=$built/$1
	[[ $protections != *GCS* ]] || local -x GLIBC_TUNABLES=glibc.cpu.aarch64_gcs=3
	"${path%/*}/.libs/${path##*/}" "${@:2}"
}

check() {
	program "$@" || { echo "FAIL: $*, with status $?" && status=1; }
}

echo "== system"
# It tests the hooks, which with no patcher and no userfaultfd would cache nothing.
OMH_TRUST=unsurveyed check test/matrix/hardened "$protections"

for mode in default strict; do
	[ $mode = default ] || export OMH_STRICT=1
	echo "== $mode routes"
	if why=$(program test/routes/routes --can-cache 2>&1); then
		check test/routes/routes
		echo "== $mode soak"
		check test/routes/soak 3 1
	elif [ $? = 77 ] && [[ $mode == strict || $why == *"the kernel cannot watch"* ]]; then
		echo "cannot cache: $why"
	else
		echo "FAIL: $mode mode cannot cache: $why" && status=1
	fi
	echo "== $mode doctor"
	program omh doctor --json
done
unset OMH_STRICT

# Only the host's own build has Check.
if [ -x "$built/test/routes/.libs/levels" ]; then
	echo "== levels"
	mkdir -p /tmp/huge && mount -t hugetlbfs none /tmp/huge && export HUGETLBFS=/tmp/huge
	check test/routes/levels
fi

echo "== without patching"
export OMH_TRUST=unsurveyed
OMH_MEMORY=interpose,ptmalloc SUITE_LISTENS=1 check test/components/suite
OMH_MEMORY=interpose,ptmalloc check test/components/admission
OMH_MEMORY=interpose,ptmalloc check test/components/blocks
exit $status

#!/usr/bin/env bash
# The cache beneath verbs, preloaded by its name. With no argument it runs on a mock libibverbs, old
# and new. With "softroce" it runs in the guest, on each real libibverbs that is here.
# shellcheck source=test/protect/common.sh
. "${top_srcdir:?}/test/protect/common.sh"
read -ra verbs <<<"$(pkg-config --cflags libibverbs)"

build_test() {
	local check
	read -ra check <<<"$(pkg-config --cflags --libs check)"
	"${compiler[@]}" -rdynamic -o verbs "$here/verbs.c" "${verbs[@]}" "$@" "${check[@]}" -ldl
}

# run_test PROGRAM FOLDER: the folder holds libibverbs.
run_test() {
	echo "With the libibverbs of $2:"
	LD_LIBRARY_PATH=$2:$LD_LIBRARY_PATH LD_PRELOAD=$libs/libopal_memhooks_verbs_preload.so "$1"
}

case ${1:-mock} in
mock)
	for release in 28 32; do
		mkdir "$release"
		"${compiler[@]}" -shared -fPIC -o "$release/libibverbs.so.1" "$here/mock_verbs.c" \
			"${verbs[@]}" "-DMOCK_RDMA_CORE_$release" -Wl,-z,now,-z,relro \
			-Wl,-soname,libibverbs.so.1,--version-script="$here/mock_verbs.map"
	done
	build_test 32/libibverbs.so.1
	run_test ./verbs 28
	run_test ./verbs 32
	;;
softroce)
	build_test -libverbs
	"$top_srcdir/test/softroce/run" bash "$here/verbs_cache.sh" guest "$scratch/verbs"
	;;
guest)
	status=0
	for folder in "$(pkg-config --variable=libdir libibverbs)" "${PEERS:-}"/{rdma-core-28,ucx}/lib; do
		if [ -e "$folder/libibverbs.so.1" ]; then
			run_test "$2" "$folder" || status=1
		else
			echo "SKIP: $folder is missing: run contrib/fetch-peers and configure --with-peers"
		fi
	done
	exit "$status"
	;;
esac

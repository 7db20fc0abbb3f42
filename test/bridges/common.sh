# shellcheck shell=bash
# Sourced by the tests of the bridges.
# shellcheck source=test/common.sh
. "${top_srcdir:?run this through make}/test/common.sh"
here=$top_srcdir/test/bridges
libs=$top_builddir/.libs
export OPAL_MEMHOOKS_REPORT=on

# The tests compile their own programs, because each runs against several builds of its runtime.
compile() {
	local compiler
	read -ra compiler <<<"$CC"
	"${compiler[@]}" -std=gnu11 -D_GNU_SOURCE -pthread -g -I"$top_srcdir" -I"$top_srcdir/opal_memhooks" \
		-I"$top_srcdir/components/bridge/libfabric" -I"$top_srcdir/components/bridge/ucx" \
		-L"$libs" -Wl,-rpath,"$libs" "$@"
}

# build NAME SOURCES_AND_FLAGS...: the scenarios, for one runtime, as $scratch/NAME.
build() {
	compile -o "$scratch/$1" "$here"/{scenarios,stamps,fake_component}.c "${@:2}" -lopal_memhooks -ldl
}

# run COMMAND...: it must succeed. Its output is kept for said and silent_on.
run() {
	local status=0
	echo "--- ${*//$scratch\//}"
	"$@" >"$scratch/output" 2>&1 || status=$?
	cat "$scratch/output"
	[ "$status" = 0 ] || fail "exit status $status"
}

# limited [VARIABLE=VALUE...] COMMAND...
limited() {
	timeout -k 5 120 env "$@"
}

# mpi_alone ARGUMENTS...: one unbound rank, in which Open MPI creates no cache of its own.
mpi_alone() {
	mpi -np 1 --bind-to none --mca pml ob1 --mca btl self --mca osc sm --mca mtl '^ofi,psm,psm2' "$@"
}

# mpi_over_ofi ARGUMENTS...: two ranks, whose one-sided calls use the ofi BTL on loopback.
mpi_over_ofi() {
	mpi -np 2 --mca pml ob1 --mca btl self,tcp,ofi --mca osc rdma --mca mtl '^ofi,psm,psm2' \
		--mca opal_common_ofi_provider_include sockets --mca btl_ofi_provider_include sockets \
		-x FI_PROVIDER=sockets -x FI_SOCKETS_IFACE=lo "$@"
}

said() {
	grep -Eq -- "$1" "$scratch/output" || fail "the output lacks: $1"
}

silent_on() {
	! grep -Eq -- "$1" "$scratch/output" || fail "the output has: $1"
}

# protected COMMAND...: run, as a rank of its own, whose output ends with the closing line.
protected() {
	run limited OPAL_MEMHOOKS_REPORT=off LD_PRELOAD="$libs/libopal_memhooks_protect.so" "$@"
}

# use_peer NAME: sets peer to that folder of contrib/fetch-peers, or else says that it is missing.
use_peer() {
	peer=${PEERS:-/nonexistent}/$1
	[ -d "$peer" ] || { echo "Not tried in $1: run contrib/fetch-peers and configure --with-peers."; false; }
}

# build_for_ucx NAME PREFIX SOURCES_AND_FLAGS...: with an empty prefix, for the system's.
build_for_ucx() {
	local flags=(-I"$2/include" -L"$2/lib" "-Wl,-rpath,$2/lib")
	[ -n "$2" ] || read -ra flags <<<"$(pkg-config --cflags --libs-only-L ucx)"
	compile -o "$scratch/$1" "${@:3}" "$here/stamps.c" "${flags[@]}" -lucp -lucs -lucm -lopal_memhooks_ucx -lopal_memhooks
}

# build_for_libfabric NAME PREFIX SOURCES_AND_FLAGS...: the same, over an adapter that is not there.
build_for_libfabric() {
	local flags=(-I"$2/include" -L"$2/lib" "-Wl,-rpath,$2/lib")
	[ -n "$2" ] || read -ra flags <<<"$(pkg-config --cflags --libs-only-L libfabric)"
	[ -f "$scratch/adapter.so" ] || compile -O2 -shared -fPIC -Wl,-Bsymbolic-functions -o "$scratch/adapter.so" "$here/adapter.c" ||
		skip "the headers of libibverbs are missing"
	compile -o "$scratch/$1" "${@:3}" "$here"/{fabric,stamps}.c "$scratch/adapter.so" "${flags[@]}" -lfabric \
		-lopal_memhooks_libfabric -lopal_memhooks
	export FI_PROVIDER=verbs FI_VERBS_DGRAM_USE_NAME_SERVER=0 FI_VERBS_IFACE=lo
}

# compare_times FILE: a table of medians, from lines of "stock|work|regions|ns" and "ours|...". A
# machine's speed drifts, so each ratio is that of a run of ours to the stock run just before it.
compare_times() {
	echo '| Work | Regions | Stock, ns | Ours, ns | Ours / stock |'
	echo '|---|---|---|---|---|'
	awk -F'|' '
		function add(key, value, at) {
			for (at = ++count[key]; at > 1 && sorted[key, at - 1] > value; at--)
				sorted[key, at] = sorted[key, at - 1]
			sorted[key, at] = value
		}
		function median(key) { return sorted[key, int((count[key] + 1) / 2)] }
		{ row = $2 " | " $3; add($1 row, $4 + 0) }
		$1 == "stock" { latest[row] = $4 }
		$1 == "ours" && row in latest { add("ratio" row, $4 / latest[row]) }
		END {
			for (row in latest)
				printf "| %s | %.1f | %.1f | %.3f |\n", row, median("stock" row),
					median("ours" row), median("ratio" row)
		}' "$1" | sort
}

# need_component NAME
need_component() {
	grep -q "OMH_MEMORY_COMPONENTS.*($1)" "$top_builddir/config.h" ||
		skip "this build has no $1 component"
}

# Sets headers and mpi_libs, for a program that calls Open MPI's internals.
need_ompi_headers() {
	local part
	for part in mutex threads tsd; do
		install -D "$here/ompi_threads.h" "$scratch/include/opal/mca/threads/pthreads/threads_pthreads_$part.h"
	done
	read -ra headers <<<"$(pkg-config --cflags ompi-c)"
	headers+=(-idirafter "$scratch/include" -idirafter "$(pkg-config --variable=includedir pmix || echo /usr/include)")
	# shellcheck disable=SC2034
	read -ra mpi_libs <<<"$(pkg-config --libs ompi-c)"
	compile -E -o /dev/null "${headers[@]}" "$here/ompi_layout.c" ||
		skip "Open MPI's internal headers are missing (it needs --with-devel-headers)"
}

# Sets bridge, the options of mpirun that load Open MPI's components from the build.
find_components() {
	mkdir "$scratch/mca"
	ln -s "$libs"/mca_{hook,memory,rcache}_omh.so "$scratch/mca"
	# shellcheck disable=SC2034
	bridge=(-x OMPI_MCA_opal_mca_base_component_path="$scratch/mca:SYSTEM_DEFAULT")
}

need_component patcher

#!/usr/bin/env bash
# The three components in a stock Open MPI: the system's, or the one under the prefix given.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
need_component interpose
need "${MPIRUN:-mpirun}"
need_ompi_headers
find_components
[ $# = 0 ] || mpi_libs=(-L"$1/lib" "-Wl,-rpath,$1/lib" -lmpi)
compile -fsyntax-only "$here/ompi_layout.c" "${headers[@]}"
build grdma "$here/grdma.c" "${headers[@]}" "${mpi_libs[@]}" -lopen-pal
compile -o "$scratch/module" "$here"/{ompi_module,fake_component}.c "${headers[@]}" "${mpi_libs[@]}" \
	-lopen-pal -lopal_memhooks
grdma=$scratch/grdma
module=$scratch/module
rcache_alone=("${bridge[@]}" --mca hook ^omh)
memory_alone=("${rcache_alone[@]}" --mca rcache ^omh --mca memory omh)
beside_libfabric=(-x LD_PRELOAD=libfabric.so.1)
safety=(bridged edges in-use two-caches reuse growing event-kinds threads precautions)
export BRIDGE_ROUNDS=500

run mpi_alone "$grdma" stock
silent_on opal_memhooks:

echo "Each component puts our cache in grdma's place."
run mpi_alone "${bridge[@]}" -x GRDMA_ONE_NAME=1 "$grdma" "${safety[@]}"
said 'bridge=ompi-rcache .* events=[1-9].* hits=[1-9]'
said 'bridge=ompi-hook .* events=[1-9]'
silent_on 'bridge=ompi-memory|bad prefix|freed while'
run mpi_alone "${rcache_alone[@]}" "$grdma" bridged
run mpi_alone "${bridge[@]}" --mca rcache ^omh "$grdma" bridged
said bridge=ompi-rcache
run mpi_alone "${memory_alone[@]}" "$grdma" bridged
said 'bridge=ompi-rcache'
said 'bridge=ompi-memory .* events=[1-9]'

echo "The module does what a transport expects of grdma."
like_stock=(rights bypass persist evict shortage failure empty find)
if [ $# = 0 ] && ! pkg-config --atleast-version=5 ompi-c; then
	like_stock+=(cached-device)
fi
ours=("${like_stock[@]}" ordered device not-freed-in-use given-back passed-on leaked)
run mpi_alone "$module" single "${like_stock[@]}"
for threads in single multiple; do
	run mpi_alone "${bridge[@]}" "${beside_libfabric[@]}" "$module" "$threads" "${ours[@]}"
	silent_on 'freed while'
done
run mpi_alone "${bridge[@]}" --mca mpi_leave_pinned 0 "$module" single not-left-pinned
run mpi_alone "${bridge[@]}" "$module" single freed-in-use
said 'memory was freed while MPI was using it: 131072 bytes at 0x'

echo "Without support the stock cache stays, and after its loss nothing is cached."
run mpi_alone "${bridge[@]}" -x OMH_MEMORY=none "$grdma" stock
said 'Open MPI has only its own hooks: OMH_MEMORY turns'
run mpi_alone "${bridge[@]}" -x OMH_MAX_BYTES=lots "$grdma" stock
said 'its own .*OMH_MAX_BYTES'
run mpi_alone "${memory_alone[@]}" -x OMH_MEMORY=none "$grdma" never-caches
said 'Open MPI will not cache registrations'
run mpi_alone "${bridge[@]}" -x OMH_MEMORY=interpose "$grdma" lose never-caches

echo "The preload alone does it too."
protect=(-x LD_PRELOAD="$libs/libopal_memhooks_protect.so")
run mpi_alone "${protect[@]}" --mca hook ^omh --mca rcache ^omh "$grdma" bridged soak truncated outside-libc
said 'protected: our cache served Open MPI'
silent_on 'bridge=ompi-hook'

echo "With its patcher left out Open MPI caches nothing, and we add neither hooks nor a cache."
run mpi_alone "${protect[@]}" --mca memory ^patcher "$grdma" never-caches
said 'cannot be stale'
silent_on bridge=ompi-memory

echo "Quiet unless asked, also with the path exported, and where there is no grdma."
OMPI_MCA_opal_mca_base_component_path=$scratch/mca:SYSTEM_DEFAULT OPAL_MEMHOOKS_REPORT=' OFF ' \
	run mpi_alone --mca memory omh "$grdma" bridged
silent_on 'opal_memhooks:|PMI[xX]|pmix|bad prefix'
run mpi_alone "${bridge[@]}" --mca rcache ^grdma "$module" single

echo "A plain MPI program, whose puts go through grdma to libfabric's sockets on loopback."
compile -o "$scratch/one_sided" "$here/one_sided.c" "${headers[@]}" "${mpi_libs[@]}"
one_sided() {
	run mpi_over_ofi --mca rcache_grdma_print_stats 1 "$@" "$scratch/one_sided"
	silent_on 'corrupt puts: [1-9]'
}
one_sided
said 'grdma: stats .*: 9/'
for how in '^omh' omh; do
	one_sided "${bridge[@]}" --mca memory "$how"
	said 'bridge=ompi-rcache .* events=[1-9].* hits=0 '
	silent_on 'grdma: stats .*: [1-9]|freed while'
done
said 'bridge=ompi-memory .* events=[1-9]'

echo "Beside libfabric, which nothing could stop from caching, the memory component keeps a net."
run mpi_alone "${memory_alone[@]}" "${beside_libfabric[@]}" "$module" single freed-in-use
said 'freed while MPI was using it'

echo "Open MPI imports a monitor into libfabric through the preload's door."
one_sided "${protect[@]}"
said 'omh protect .*: protected: our cache served Open MPI'

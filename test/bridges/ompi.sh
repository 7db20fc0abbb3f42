#!/usr/bin/env bash
# Both components in a stock Open MPI: the system's, or the one under the prefix given.
# shellcheck source=test/bridges/common.sh
. "${top_srcdir:?}/test/bridges/common.sh"
need_component interpose
need "${MPIRUN:-mpirun}"
find_components
read -ra headers <<<"$(pkg-config --cflags ompi-c)"
read -ra mpi_libs <<<"$(pkg-config --libs ompi-c)"
[ $# = 0 ] || mpi_libs=(-L"$1/lib" "-Wl,-rpath,$1/lib" -lmpi)
build grdma "$here/grdma.c" "${headers[@]}" "${mpi_libs[@]}" -lopen-pal
compile -o "$scratch/gate" "$here/grdma_gate.c" "${headers[@]}" "${mpi_libs[@]}" -lopen-pal -ldl

# grdma OPTIONS... -- SCENARIOS...
grdma() {
	local options=()
	while [ "$1" != -- ]; do
		options+=("$1")
		shift
	done
	run mpi_alone "${options[@]}" "$scratch/grdma" "${@:2}"
}
safety=(bridged in-use two-caches reuse growing event-kinds no-background threads precautions)

grdma -- stock
silent_on opal_memhooks:

echo "By default the hook component adds to Open MPI's patcher, which is its safety net."
grdma "${bridge[@]}" -- "${safety[@]}"
said 'bridge=ompi-hook .* events=[1-9]'
silent_on 'bridge=ompi-memory|bad prefix'
grdma "${bridge[@]}" -x OMH_MEMORY=none -- stock
said 'Open MPI has only its own hooks: no memory component'
grdma "${bridge[@]}" -x OMH_MEMORY=interpose -- lose stock
grdma "${bridge[@]}" -x OMH_MAX_BYTES=lots -- stock
said 'only its own hooks: .*OMH_MAX_BYTES'

echo "The memory component is the only source, and without support nothing is cached."
alone=("${bridge[@]}" --mca memory omh --mca hook ^omh)
grdma "${alone[@]}" -- "${safety[@]}"
said 'bridge=ompi-memory .* events=[1-9]'
grdma "${alone[@]}" -x OMH_MEMORY=none -- never-caches
said 'Open MPI will not cache registrations'
grdma "${alone[@]}" -x OMH_MEMORY=interpose -- lose never-caches

echo "Either component puts grdma behind a gate, which modules of one name share."
run mpi_alone "${bridge[@]}" "$scratch/gate"
run mpi_alone "${alone[@]}" "$scratch/gate"
grdma "${bridge[@]}" -x GRDMA_ONE_NAME=1 -- two-caches threads
run mpi_alone "${bridge[@]}" --mca rcache ^grdma "$scratch/gate" no-grdma
said 'bridge=ompi-hook'
silent_on 'only its own hooks'

echo "Both together, quiet unless asked."
run mpi_alone "${bridge[@]}" --mca memory omh "$scratch/gate"
OPAL_MEMHOOKS_REPORT=' OFF ' grdma "${bridge[@]}" --mca memory omh -- bridged
silent_on opal_memhooks:
OPAL_MEMHOOKS_REPORT=perhaps grdma "${bridge[@]}" -- bridged
said 'OPAL_MEMHOOKS_REPORT must be on or off'

echo "A plain MPI program, whose puts go through grdma to libfabric's sockets on loopback."
compile -o "$scratch/one_sided" "$here/one_sided.c" "${headers[@]}" "${mpi_libs[@]}"
one_sided() {
	run mpi -np 2 --mca pml ob1 --mca btl self,tcp,ofi --mca osc rdma --mca mtl '^ofi,psm,psm2' \
		--mca opal_common_ofi_provider_include sockets --mca btl_ofi_provider_include sockets \
		-x FI_PROVIDER=sockets -x FI_SOCKETS_IFACE=lo --mca rcache_grdma_print_stats 1 \
		"$@" "$scratch/one_sided"
	silent_on 'corrupt puts: [1-9]'
}
one_sided
said 'grdma: stats .*: 9/'
for how in '^omh' omh; do
	one_sided "${bridge[@]}" --mca memory "$how"
	said 'grdma: stats .*: 0/'
	silent_on 'grdma: stats .*: [1-9]'
done
said 'bridge=ompi-memory .* events=[1-9]'

if [ -f "$libs/libopal_memhooks_libfabric_preload.so" ]; then
	echo "Open MPI imports a monitor of its own, and the libfabric preload lets it."
	one_sided -x LD_PRELOAD="$libs/libopal_memhooks_libfabric_preload.so"
	said 'grdma: stats .*: 9/'
fi

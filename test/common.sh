# shellcheck shell=bash
# Sourced by the test scripts. make check exports the variables.
set -euo pipefail
: "${top_srcdir:?run this through make check}" "${top_builddir:?}"

skip() {
	echo "SKIP: $*"
	exit 77
}

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

# need PROGRAM...
need() {
	local program
	for program; do
		command -v "$program" >/dev/null || skip "$program is not installed"
	done
}

# need_peer NAME: a folder that contrib/fetch-peers makes.
need_peer() {
	[ -d "${PEERS:-/nonexistent}/$1" ] ||
		skip "$1 is missing: run contrib/fetch-peers and configure --with-peers"
}

# mpi ARGUMENTS...: mpirun on this host alone, also as root and with more ranks than cores.
mpi() {
	OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
		OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1 \
		PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
		OMPI_MCA_plm_rsh_agent=false OMPI_MCA_oob_tcp_if_include=lo \
		OMPI_MCA_btl_tcp_if_include=lo \
		timeout "${MPI_TIMEOUT:-300}" "${MPIRUN:-mpirun}" "$@"
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

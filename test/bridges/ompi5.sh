#!/usr/bin/env bash
# The same components, as built, in Open MPI 5.0. That package has no internal headers of its own.
prefix=${PEERS:-/nonexistent}/ompi5
if [ ! -d "$prefix" ]; then
	echo "SKIP: ompi5 is missing: run contrib/fetch-peers and configure --with-peers"
	exit 77
fi
MPIRUN=$prefix/bin/mpirun exec bash "${top_srcdir:?}/test/bridges/ompi.sh" "$prefix"

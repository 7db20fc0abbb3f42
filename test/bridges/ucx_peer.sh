#!/usr/bin/env bash
# The same bridge, as built, in the newer UCX.
prefix=${PEERS:-/nonexistent}/ucx
if [ ! -d "$prefix" ]; then
	echo "SKIP: ucx is missing: run contrib/fetch-peers and configure --with-peers"
	exit 77
fi
exec bash "${top_srcdir:?}/test/bridges/ucx.sh" "$prefix"

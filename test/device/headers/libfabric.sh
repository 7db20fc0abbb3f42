#!/usr/bin/env bash
# Our declarations against the headers of libfabric.
# shellcheck source=test/device/headers/compare.sh
. "${top_srcdir:?}/test/device/headers/compare.sh"
need_peer headers
compare libfabric components/registrar/ofi/abi.h -isystem "$PEERS/headers/include"

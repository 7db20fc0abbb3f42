#!/usr/bin/env bash
# Our declarations against the headers of ROCr.
# shellcheck source=test/device/headers/compare.sh
. "${top_srcdir:?}/test/device/headers/compare.sh"
need_peer headers
compare rocm components/device/rocm/rocm_api.h -isystem "$PEERS/headers/include"

#!/usr/bin/env bash
# Our declarations against the headers of CUDA.
# shellcheck source=test/device/headers/compare.sh
. "${top_srcdir:?}/test/device/headers/compare.sh"
need_peer headers
compare cuda components/device/cuda/cuda_api.h -isystem "$PEERS"/headers/targets/*/include

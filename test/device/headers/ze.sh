#!/usr/bin/env bash
# Our declarations against the headers of Level Zero.
# shellcheck source=test/device/headers/compare.sh
. "${top_srcdir:?}/test/device/headers/compare.sh"
[ -f "${HEADERS:-/usr/include}/level_zero/ze_api.h" ] || skip "libze-dev is not installed"
compare ze components/device/ze/ze_api.h

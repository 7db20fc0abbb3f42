#!/usr/bin/env bash
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need python3
cd "$scratch"
timeout 900 python3 -B "$top_srcdir/test/tool/report.py" -v Info Report BadInput Model

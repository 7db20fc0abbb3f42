#!/usr/bin/env bash
# omh info and omh report on small traces; the cases are in report.py.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need python3
cd "$scratch"
timeout 900 python3 -B "$top_srcdir/test/tool/report.py" -v Info Report BadInput Folders Advice

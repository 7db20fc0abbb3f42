#!/usr/bin/env bash
# The report's page, in a real browser.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need python3 chromium
cd "$scratch"
timeout 900 python3 -B "$top_srcdir/test/tool/report.py" -v Page

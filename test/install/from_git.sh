#!/usr/bin/env bash
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need git autoreconf
[ -e "$top_srcdir/.git" ] || skip "this is not a git checkout"
bash "$top_srcdir/test/install/installed.sh" "file://$(realpath "$top_srcdir")"

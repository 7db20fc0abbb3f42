#!/usr/bin/env bash
# A clone of the last commit builds, installs and works as the tarball does.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need git autoreconf
[ -e "$top_srcdir/.git" ] || skip "this is not a git checkout"
bash "$top_srcdir/test/install/installed.sh" "file://$(realpath "$top_srcdir")"

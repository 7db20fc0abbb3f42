#!/usr/bin/env bash
# A --disable-patcher build caches with no setting, given pkg-config's flags and nothing else.
# shellcheck source=test/components/build.sh
. "${top_srcdir:?}/test/components/build.sh"
here=$top_srcdir/test/components

make_without_patcher "$CC"
build "$CC" opal_memhooks admission -fno-builtin "$here/admission.c"
"$scratch/admission"
build "$CC" opal_memhooks_compat classic "$top_srcdir/test/compat/classic.c"
"$scratch/classic"
need "${CXX%% *}"
build "$CXX" opal_memhooks new_delete -std=c++17 "$here/new_delete.cc"
timeout 60 "$scratch/new_delete"

#!/usr/bin/env bash
# Classic programs build from pkg-config's flags alone, optimised and with --as-needed, and pass.
# shellcheck source=test/components/build.sh
. "${top_srcdir:?}/test/components/build.sh"
here=$top_srcdir/test/compat
use "$top_builddir"

build "$CC" opal_memhooks_compat c -std=gnu99 "$here/classic.c"
need "${CXX%% *}"
build "$CXX" opal_memhooks_compat cxx -std=c++98 "$here/classic_cxx.cc"
for OMH_MEMORY in '' interpose,ptmalloc; do
	export OMH_MEMORY
	"$scratch/c" >/dev/null
	timeout 60 "$scratch/cxx"
done

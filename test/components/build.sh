# shellcheck shell=bash
# Builds programs as a user would, from pkg-config's flags, against a build that is not installed.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need pkg-config
# These tests are of what the symbols see by themselves, with no help from userfaultfd.
export OMH_TRUST=unsurveyed

# use BUILD_DIR
use() {
	built=$1
	mkdir -p "$scratch/include"
	ln -sf "$top_srcdir/opal_memhooks/opal_memhooks.h" "$scratch/include/"
	ln -sfT "$top_srcdir/components/api/classic/include" "$scratch/include/opal_memhooks_compat"
}

# build COMPILER MODULE OUTPUT ARGUMENTS...
build() {
	local compiler flags
	read -ra compiler <<<"$1"
	read -ra flags < <(PKG_CONFIG_PATH=$built/opal_memhooks:$built/components/api/classic \
		pkg-config --define-variable=libdir="$built/.libs" \
		--define-variable=includedir="$scratch/include" --cflags --libs "$2")
	"${compiler[@]}" -O2 -Wall -D_GNU_SOURCE -pthread -Wl,--as-needed -o "$scratch/$3" "${@:4}" \
		"${flags[@]}" -Wl,-rpath,"$built/.libs" -ldl
}

# make_without_patcher COMPILER: the libraries of a fresh --disable-patcher build, which it then uses.
make_without_patcher() {
	[ ! -f "$top_srcdir/config.status" ] || skip "a tree configured in place allows no second build"
	mkdir "$scratch/build"
	(
		cd "$scratch/build"
		unset MAKEFLAGS
		"$top_srcdir/configure" --disable-patcher --disable-static --enable-compat \
			--disable-dependency-tracking CC="$1" CFLAGS=-O1 &&
			${MAKE:-make} config.h libopal_memhooks_compat.la
	) >"$scratch/log" 2>&1 || fail "cannot build: $(tail -n 30 "$scratch/log")"
	use "$scratch/build"
}

# says PATTERN COMMAND...: the command succeeds, and prints a line that matches.
says() {
	local output
	output=$(timeout 120 "${@:2}" 2>&1) || fail "${*:2} failed: $output"
	grep -q "$1" <<<"$output" || fail "${*:2} did not say '$1': $output"
}

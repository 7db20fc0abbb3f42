# shellcheck shell=bash
# Sourced by the scripts of this folder: stories for steps.c, and builds for other libcs.
# shellcheck source=test/common.sh
. "${top_srcdir:?run this through make check}/test/common.sh"

here=$top_srcdir/test/patcher
# shellcheck disable=SC2034
modules=$top_builddir/test/patcher/.libs
steps=("$top_builddir/test/patcher/steps")
# So a blind process caches nothing and warns, whether or not this machine allows userfaultfd.
export OMH_MEMORY=^uffd
ulimit -c 0

# story WARNINGS STEP...: see steps.c. The library must print that many warnings.
story() {
	local warnings=$1 status=0
	shift
	echo "== $*"
	"${steps[@]}" "$@" >"$scratch/output" 2>&1 || status=$?
	cat "$scratch/output"
	[ "$status" = 0 ] || fail "status $status"
	[ "$(grep -c '^opal_memhooks: ' "$scratch/output")" = "$warnings" ] ||
		fail "there should be $warnings warnings"
}

# rogue_stories MODULE: hook libraries of every temper.
rogue_stories() {
	local load=load=$1
	local -x OMH_TRUST=generated-code
	story 0 "$load" call=take_over init calls hold call=give_back dropped calls
	story 0 init hold "$load" call=take_over dropped calls call=give_back calls
	story 0 init finalize "$load" call=take_over init calls
	story 0 init hold "$load" call=replace_in_place dropped calls
	story 0 init "$load" call=hold_entry keeps-nothing call=take_over calls
	story 1 init listen hold "$load" call=take_to_generated_code dropped 'lost=munmap no longer'
	story 1 "$load" call=take_to_generated_code init 'declines=munmap no longer'
	story 1 "$load" call=take_and_forward init 'declines=munmap bypasses'
	# Its own mprotect would be patched, and announce the write.
	OMH_NO_SURVEY=rogue OMH_TRUST=rogue story 1 init listen hold "$load" call=take_unannounced lost=unannounced dropped
}

# model MACRO [FLAG...]: builds that model of foreign.c with the array cc, and prints its path.
model() {
	local macro=$1 path=$scratch/$1.so
	shift
	[ $# = 0 ] || path=$(mktemp "$scratch/XXXXXX.so")
	"${cc[@]}" -O1 -fPIC -shared -D"$macro" "$here/foreign.c" "$@" -o "$path"
	echo "$path"
}

# patched OBJECT, blind OBJECT WHY: whether it is loaded before omh_init or after.
patched() {
	story 0 load="$1" init clear unmap-by=unmap
	story 0 init hold load="$1" kept clear unmap-by=unmap listen unmap-by=unmap
}

blind() {
	story 1 load="$1" init blind="${1##*/}" blind="$2"
	story 1 init hold load="$1" dropped blind="${1##*/}" blind="$2"
}

# survey_stories COMPILER...: for every processor and every glibc.
survey_stories() {
	local cc=("$@")
	patched "$(model EASY)"
	story 0 init load="$scratch/EASY.so" unload load="$scratch/EASY.so" fork unmap-by=unmap clear
	story 0 init hold load="$(model EAGER)" dropped clear
	story 0 init load="$(model HARMLESS)" clear
	blind "$(model STRAY)" "leaves out"
	blind "$(model EXITING)" "threads without libc"
}

compile_flags=(-std=c11 -O1 -fPIC -pthread -D_GNU_SOURCE -I"$scratch" -I"$top_srcdir"
	-I"$top_srcdir/opal_memhooks" -c)

# compile CPU COMPILER...: the core, the patcher and steps.c, as objects in $scratch.
compile() {
	local cpu=$1 source gpr_only
	shift
	local cc=("$@" "${compile_flags[@]}")
	sed 's/^\(#define OMH_MEMORY_COMPONENTS([^)]*)\).*/\1 BUILT_IN(patcher)/' \
		"$top_builddir/config.h" >"$scratch/config.h"
	OMH_MEMORY=patcher
	mkdir -p "$scratch/library"
	gpr_only=" $(variable libgpr_only_la_SOURCES) "
	for source in $(variable libopal_memhooks_la_SOURCES) $gpr_only; do
		[[ $source =~ ^(opal_memhooks|components/memory/(table|common|patcher)).*\.[cS]$ ]] || continue
		[ -f "$top_srcdir/${source/x86_64/$cpu}" ] || continue
		local flags=()
		[[ $gpr_only != *" $source "* ]] || flags=(-mgeneral-regs-only)
		"${cc[@]}" "${flags[@]}" "$top_srcdir/${source/x86_64/$cpu}" -o "$scratch/library/${source//\//-}.o"
	done
	"${cc[@]}" "$top_srcdir/components/device/common/no_runtimes.c" -o "$scratch/library/no_runtimes.o"
	"${cc[@]}" -w "$here/steps.c" -o "$scratch/steps.o"
}

# compile_tests COMPILER...: after compile, the route test and the rest of this folder's.
compile_tests() {
	local source routes=$top_srcdir/contrib/routes
	mkdir "$scratch/table"
	for source in $(variable libroutes_la_SOURCES) test/routes/routes.c; do
		[[ $source != *.c ]] ||
			"$@" "${compile_flags[@]}" "$top_srcdir/$source" -o "$scratch/table/${source##*/}.o"
	done
	for source in "$here"/{rogue,starts}.c "$routes/plugin.c"; do
		"$@" "${compile_flags[@]}" "$source" -o "$scratch/$(basename "$source" .c).o"
	done
}

# link_tests COMPILER...
link_tests() {
	local cc=("$@" -pthread) library=$scratch/library.so
	"${cc[@]}" -shared -Wl,-z,now,-Bsymbolic "$scratch"/library/*.o -ldl -o "$library"
	"${cc[@]}" -shared "$scratch/rogue.o" -ldl -o "$scratch/rogue.so"
	"${cc[@]}" -shared "$scratch/plugin.o" -o "$scratch/plugin.so"
	"${cc[@]}" -rdynamic "$scratch/steps.o" "$library" -ldl -o "$scratch/steps"
	"${cc[@]}" "$scratch/starts.o" "$library" -o "$scratch/starts"
	"${cc[@]}" "$scratch"/table/*.o "$scratch"/library/*syscall.S.o "$library" -ldl -o "$scratch/routes"
}

variable() {
	MAKEFLAGS='' "$MAKE" -s -C "$top_builddir" -o Makefile --eval "show: ; @echo \$($1)" show
}

need_x86_64() {
	[ "$(uname -m)" = x86_64 ] || skip "this test is for an x86-64 host"
}

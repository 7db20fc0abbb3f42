# shellcheck shell=bash
# Sourced by the scripts of this folder.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"

built=$top_builddir/test/routes
export built ROUTES_PLUGIN=$top_builddir/.libs/routes_plugin.so
unset OMH_MEMORY OMH_STRICT OMH_TRACE

declare -A allocators=([jemalloc]=libjemalloc.so.2 [tcmalloc]=libtcmalloc_minimal.so.4
	[mimalloc]=libmimalloc.so.2)

has_allocator() {
	[ -z "$(LD_PRELOAD=${allocators[$1]} env true 2>&1)" ]
}

# need_caching VARIABLE=VALUE
need_caching() {
	local why status=0
	why=$(env "$@" "$built/routes" --can-cache 2>&1) || status=$?
	[ $status != 77 ] || skip "$why"
	[ $status = 0 ] || fail "$why"
}

# Every row, and then the allocators' rows under each allocator.
check_routes() {
	local allocator
	"$built/routes" | tee "$scratch/out"
	if getconf GNU_LIBC_VERSION >/dev/null 2>&1 && grep -E 'were kept|used again' "$scratch/out"; then
		fail "these rows did not release their pages, and so tested nothing"
	fi
	for allocator in "${!allocators[@]}"; do
		if has_allocator "$allocator"; then
			LD_PRELOAD=${allocators[$allocator]} "$built/routes" "$allocator"
		else
			echo "SKIP: $allocator is not installed"
		fi
	done
}

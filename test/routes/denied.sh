# shellcheck shell=bash
# Without what the guard needs, a process that needs the guard caches nothing, and says why once.
# shellcheck source=test/routes/common.sh
. "${top_srcdir:?}/test/routes/common.sh"

need_caching OMH_STRICT=1
"$built/deny" userfaultfd true || skip "seccomp filters are not available"
"$built/deny" userfaultfd "$built/routes" '[outside libc]' 'munmap, whole' 2>"$scratch/warning"
! grep -v 'userfaultfd is denied.*OMH_TRUST=' "$scratch/warning" || fail "a warning gives no remedy"
if [ "$(id -u)" = 0 ]; then
	OMH_STRICT=1 "$built/deny" user_mode_only "$built/routes" --can-cache ||
		fail "the guard needs UFFD_USER_MODE_ONLY"
fi
[ ! -x "$built/levels" ] || CK_RUN_CASE=memory "$built/deny" populate_read \
	"$built/deny" procmap_query "$built/levels" || [ $? = 77 ]

export OMH_STRICT=1
for call in userfaultfd close_range; do
	! "$built/deny" $call "$built/routes" --can-cache 2>"$scratch/warning" ||
		fail "strict mode caches without $call"
	cat "$scratch/warning"
	[ "$(wc -l <"$scratch/warning")" = 1 ] || fail "there is not one warning"
	grep -q "uffd: $call is denied" "$scratch/warning" || fail "the warning does not name $call"
	"$built/deny" $call "$built/column" munmap 2>/dev/null | cut -f 4 | sort -u >"$scratch/outcomes"
	[ "$(cat "$scratch/outcomes")" = uncached ] || fail "without $call: $(cat "$scratch/outcomes")"
done

# Where the default mode caches nothing, userfaultfd must not stand in for it.
if ! OMH_STRICT=0 "$built/deny" writable_code "$built/routes" --can-cache 2>/dev/null; then
	"$built/deny" writable_code "$built/column" 'shmat REMAP' 2>/dev/null | cut -f 4 | sort -u >"$scratch/outcomes"
	[ "$(cat "$scratch/outcomes")" = uncached ] || fail "without the patcher: $(cat "$scratch/outcomes")"
fi

# A kernel that will not say what is watched is slower, and as safe.
"$built/deny" uffdio_copy "$built/routes" 'generated code' mremap

# Kernels before 6.11 have only the text of /proc/self/maps.
"$built/deny" procmap_query "$built/routes" 'generated code'
for suite in maps awkward; do
	[ ! -x "$built/$suite" ] || "$built/deny" procmap_query "$built/$suite"
done

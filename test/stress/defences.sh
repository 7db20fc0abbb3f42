#!/usr/bin/env bash
# Removes each defence in turn, in a copy of the source, and expects its test to fail.
# The rows go by the nine kinds of fault that users of other caches have reported.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
cd "$scratch"
tar -xzf "$top_builddir/${TARBALL:?}" --strip-components 3
unset MAKEFLAGS
./configure -q --disable-static CFLAGS=-O1 >/dev/null
export CK_TIMEOUT_MULTIPLIER=0.2

passes() {
	local program=${1%:*}
	make -s -j 2 "$program" routes_plugin.la >log 2>&1 || fail "$(tail log)"
	rm -f "$program.log"
	(
		[[ $1 != *:* ]] || export CK_RUN_CASE=${1#*:}
		make -s "$program.log" >/dev/null 2>&1
	)
	! grep -q '^:test-result: SKIP' "$program.trs" || skip "$(head -n 3 "$program.log")"
	grep -q '^:test-result: PASS' "$program.trs"
}

declare -A proven
survivors=0
while IFS='@' read -r -u 3 kind test file edit; do
	[[ $kind == *${1:-}* ]] || continue
	[ -n "${proven[$test]:-}" ] || passes "$test" || fail "$test fails with every defence in place"
	proven[$test]=yes
	cp "$file" original
	sed -i "$edit" "$file"
	! cmp -s "$file" original || fail "this edit no longer applies to $file: $edit"
	if passes "$test"; then
		echo "NOT NOTICED  $kind"
		survivors=$((survivors + 1))
	else
		echo "noticed      $kind ($test)"
	fi
	cp original "$file"
done 3<<'END'
stale: a route is not known@test/routes/routes@components/memory/common/calls.c@s/case SYS_shmdt:/case -1:/
stale: a miss ignores releases in flight@test/unit/cache@opal_memhooks/regions/set.c@s/if (!omh_flight_overlaps(/if (1 || !omh_flight_overlaps(/
stale: a release ignores pending regions@test/unit/cache@opal_memhooks/regions/mark.c@s/atomic_load(&set->pending_used)/0/
stale: a release ignores last pages@test/unit/cache@opal_memhooks/regions/mark.c@s/release->start - omh_page_size : 0/release->start : 0/
stale: a walk trusts a freed node@test/unit/model@opal_memhooks/regions/index.c@s/version + 1/version/
stale: no self-test@test/unit/framework@opal_memhooks/events/framework.c@s/return omh_probe_seen() ?/return 1 ?/
stale: caching goes on when displaced@test/unit/events@opal_memhooks/events/framework.c@s/^\t\tupdate_support();//
stale: a late component is not waited for@test/unit/framework@opal_memhooks/cache/cache.c@s/!omh_components_must_settle()/1/
deadlock: a hook takes the cache's lock@test/stress/process:host@opal_memhooks/regions/mark.c@s/^\t\/\* Pending first/pthread_mutex_lock(\&set->lock); pthread_mutex_unlock(\&set->lock); &/
deadlock: dereg is called from a hook@test/unit/events@opal_memhooks/cache/get.c@s/if (omh_in_callback())/if (0)/
deadlock: a callback may unsubscribe@test/unit/events@opal_memhooks/base/lock.c@s/if (omh_in_callback())/if (0)/
deadlock: a callback can be cancelled@test/unit/threads:threads@opal_memhooks/events/dispatcher.c@s/PTHREAD_CANCEL_DISABLE/PTHREAD_CANCEL_ENABLE/
crash: the library can be unloaded@test/stress/unload@Makefile@s/-Wl,-z,nodelete//;/^libopal_memhooks.la:/s/$/ Makefile/
crash: unsubscribe does not wait@test/unit/threads:threads@opal_memhooks/events/subscribe.c@s/^\twait_for(channel, bit);//
growth: no default limit@test/unit/cache@opal_memhooks/base/settings.c@s/(size_t)1 << 17/(size_t)-1/
growth: no cap on the arena@test/unit/cache@opal_memhooks/base/arena.c@s/cap = bytes;/cap = bytes << 8;/
growth: merging is free@test/unit/cache@opal_memhooks/cache/miss.c@s/merged.start <= merged.credit/merged.start/
rights: they are not compared@test/unit/cache@opal_memhooks/cache/lookup.c@s/if (request->access & ~rights)/if (0)/
rights: a merge that lost a race is used@test/unit/cache@opal_memhooks/cache/miss.c@s/!kept && plan->keep/0/
range: its end is not compared@test/unit/cache@opal_memhooks/cache/lookup.h@s/BITS) + length <=/BITS) + !length <=/
lifetime: a held key is dropped@test/unit/cache@opal_memhooks/cache/reclaim.c@s/omh_is_idle(region) ? /1 ? /
host: errno changes@test/unit/events@opal_memhooks/events/dispatcher.c@s/errno = saved_errno;/(void)saved_errno;/
host: the fifth argument is lost@test/routes/routes@components/memory/patcher/hook.c@s/args\[4\]/0/
denied: membarrier is assumed@test/stress/process:sandbox@opal_memhooks/init.c@s/has_barrier = !error/has_barrier = true/
denied: a component that declines counts@test/unit/framework@opal_memhooks/events/framework.c@s/^\t\treturn failure;/\t\treturn NULL;/
fork: the child keeps the regions@test/stress/process:fork@opal_memhooks/init.c@s/^\tomh_sets_forked();//
fork: our handlers come after the host's@test/stress/process:sandbox@opal_memhooks/init.c@s/__attribute__((constructor))//
fork: old kernels are trusted@test/stress/process:fork@opal_memhooks/init.c@s/!omh_os_fork_keeps_pins()/0/
waiting: reg is called under the lock@test/unit/threads:threads@opal_memhooks/cache/miss.c@s/^\terror = call_reg(.*/pthread_mutex_lock(\&cache->set.lock); & pthread_mutex_unlock(\&cache->set.lock);/
waiting: a hit takes the lock@test/unit/threads:threads@opal_memhooks/cache/get.c@s/^\tindex = &cache->set.indexes\[access\];/& pthread_mutex_lock(\&cache->set.lock); pthread_mutex_unlock(\&cache->set.lock);/
END
[ "$survivors" = 0 ] || fail "$survivors removals went unnoticed"

#!/usr/bin/env bash
# Removes each defence in turn, in a copy of the source, and expects its test to fail.
# Each row is a kind of fault, a test, a file and an edit.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
cd "$scratch"
tar -xzf "$top_builddir/${TARBALL:?}" --strip-components 3
unset MAKEFLAGS
./configure -q --disable-static CFLAGS=-O1 >/dev/null
export CK_TIMEOUT_MULTIPLIER=0.2

passes() {
	local program=${1%:*}
	local programs=("$program")
	[[ $program != test/routes/*.sh ]] || programs=(test/routes/{routes,deny,column,levels,maps,awkward})
	[[ $program != test/patcher/*.sh ]] || programs=(test/patcher/{steps,damage,go_note.la,go_symbol.la,unseen.la})
	program=${program%.sh}
	make -s -j 2 "${programs[@]}" routes_plugin.la >log 2>&1 || fail "$(tail log)"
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
stale: a route is not known@test/routes/routes.sh@components/memory/common/calls.c@s/case SYS_shmdt:/case -1:/
stale: a miss ignores releases in flight@test/unit/cache@opal_memhooks/regions/set.c@s/!omh_flight_overlaps(/1 || !omh_flight_overlaps(/
stale: a release ignores pending regions@test/unit/cache@opal_memhooks/regions/mark.c@s/atomic_load(&set->pending_used)/0/
stale: a release ignores last pages@test/unit/cache@opal_memhooks/regions/mark.c@s/release->start - omh_page_size : 0/release->start : 0/
stale: a walk trusts a freed node@test/unit/model@opal_memhooks/regions/index.c@s/version + 1/version/
stale: a watched file passes for anonymous memory@test/routes/uffd@components/memory/uffd/watches.c@s/is_all(is_in_anonymous_mapping, start, length)/is_in_anonymous_mapping/
stale: no self-test@test/unit/framework@opal_memhooks/events/framework.c@s/return omh_probe_seen() ?/return 1 ?/
stale: caching goes on when displaced@test/unit/events@opal_memhooks/events/framework.c@/^static void announce_loss/,/^}/s/update_support();//
stale: a late component is not waited for@test/unit/framework@opal_memhooks/cache/miss.c@s/atomic_store(&cache->fast_rights, 0)/(void)0/
level: a fall leaves the caches full@test/unit/framework@opal_memhooks/events/framework.c@s/& NEED_EMPTIED) && /\& NEED_EMPTIED) \&\& !object \&\& /
level: a miss does not need the guard@test/unit/framework@opal_memhooks/events/framework.c@s/return !due() && (.*/return true;/
level: unsurveyed code is trusted@test/unit/framework@opal_memhooks/events/framework.c@s/&need, NEED_UNSURVEYED)/\&need, 0)/
level: a name is trusted by its first letters@test/unit/framework@opal_memhooks/events/blind.c@s/(!object\[size\] ||/(1 ||/
level: a kernel that swaps pins is trusted@test/unit/framework@opal_memhooks/events/framework.c@s/ || system_fault)/)/
level: a mapped file is cached@test/routes/levels:memory@opal_memhooks/base/os_pages_linux.c@s/return is_programs(mapping) ?/return 1 ?/
level: a new file mapping is not noted@test/routes/denied.sh@components/memory/common/calls.c@s/page_size()), !is_anonymous)/page_size()), false)/
level: a moved file mapping is not noted@test/routes/denied.sh@components/memory/common/calls.c@s/state |= MOVES_FILE;/state |= 0;/
level: the fast path hits on shared pages@test/routes/levels:memory@opal_memhooks/cache/cache.h@s/omh_has_witness(region) ? OMH_RIGHTS : 0/0/
level: a watch does not ask its witness@test/routes/levels:memory@opal_memhooks/cache/watch.c@s/!omh_has_witness(region) &&//
level: a witness can be filled again@test/routes/levels:memory@opal_memhooks/base/os_witness_linux.c@s/length, PROT_NONE)/length, PROT_READ)/
level: a witness outlasts its region@test/routes/levels:memory@opal_memhooks/regions/mark.c@s/omh_witness_drop(region);/(void)0;/
level: pagemap's number is trusted@test/routes/levels:memory@opal_memhooks/base/descriptor.c@s/return status.st_dev == /return 1 || status.st_dev == /
level: shared pages are not compared with their address@test/routes/routes.sh@opal_memhooks/regions/witness.c@s/may_be_remapped ? start : 0/0/
level: subscribers hear only of what is cached@test/routes/levels:fall@components/memory/uffd/uffd.c@s/.listen = uffd_listen,//
level: our threads keep the process alive@test/routes/levels:exits@opal_memhooks/base/thread.c@s/^\texit(0);.*//
level: a child uses its parent's guard@test/routes/uffd@opal_memhooks/events/framework.c@s/atomic_fetch_or(&standing_by, atomic_load(&active) & guards);//
level: unseen advice is not barred@test/routes/uffd@components/memory/uffd/monitor.c@s/event->event == UFFD_EVENT_REMOVE/0/
level: a seen release waits for our thread@test/routes/uffd@components/memory/uffd/around.c@s/^\t\tunwatch(range->start, range->length);//
level: growth in place lifts the watch@test/routes/uffd@components/memory/uffd/around.c@s/cannot_move(start, length, args))/(0 \&\& cannot_move(start, length, args)))/
level: an extension is not watched@test/routes/uffd@components/memory/uffd/around.c@s/!(is_extension &&/!(0 \&\& is_extension \&\&/
level: bounds change under a new watch@test/routes/uffd@components/memory/uffd/around.c@s/^\tenter();/if (0) enter();/
level: the guard needs UFFD_USER_MODE_ONLY@test/routes/denied.sh@components/memory/uffd/watches.c@s/if (fd == -EINVAL)/if (0)/
stale: a later object is not surveyed@test/patcher/survey.sh@components/memory/patcher/meddling.c@s/^\tif (object)$/if (0 \&\& object)/
stale: a site in doubt is passed by@test/patcher/survey.sh@components/memory/patcher/scan.c@s/^\t\treturn "makes system calls of its own that cannot be patched";/return NULL;/
stale: code outside the unwind table is passed by@test/patcher/survey.sh@components/memory/patcher/scan.c@s/return omh_code_is_stray_call(/return 0 \&\& omh_code_is_stray_call(/
crash: a thread with no stack is patched@test/patcher/survey.sh@components/memory/patcher/scan.c@s/if (search->manages_threads \&\&/if (0 \&\&/
crash: text that the loader rewrites is patched@test/patcher/survey.sh@components/memory/patcher/scan.c@s/if (omh_object_relocates_text(search->object))/if (0)/
stale: writable code is trusted@test/patcher/survey.sh@components/memory/patcher/scan.c@s/if (!omh_object_has_plain_text(object))/if (0)/
crash: a function is misread after a breakpoint@test/patcher/survey.sh@components/memory/patcher/scan.c@s/if (site.follows_breakpoint)/if (0)/
crash: an unwind table is believed@test/patcher/survey.sh@components/memory/patcher/object.c@s/table->count > (/0 \&\& table->count > (/
licence: NVIDIA's libraries are decoded@test/patcher/survey.sh@components/memory/patcher/names.c@s/is_nvidias(name) || is_nvidias(soname)/0 \&\& is_nvidias(name)/
stale: Go is not known@test/patcher/survey.sh@components/memory/patcher/names.c@s/omh_object_has_note(object, "Go")/0/
stale: generated code is not noticed@test/patcher/survey.sh@components/memory/patcher/dispatch.c@s/!is_loaders && makes_code(call)/0 \&\& makes_code(call)/
stale: older generated code is not noticed@test/patcher/survey.sh@components/memory/patcher/unseen.c@s/census->has_code = true/(void)0/
stale: a new ring is not noticed@test/patcher/survey.sh@components/memory/patcher/meddling.c@s/omh_unseen_after_ring(call)/(void)0/
stale: an older ring is not noticed@test/patcher/survey.sh@components/memory/patcher/unseen.c@s/census->rings++/(void)0/
deadlock: a hook takes the cache's lock@test/stress/process:host@opal_memhooks/regions/mark.c@s/^\t\/\* Pending first/pthread_mutex_lock(\&set->lock); pthread_mutex_unlock(\&set->lock); &/
deadlock: dereg is called from a hook@test/unit/events@opal_memhooks/cache/reclaim.c@s/|| omh_in_callback()//
deadlock: a callback may unsubscribe@test/unit/events@opal_memhooks/base/lock.c@s/if (omh_in_callback())/if (0)/
deadlock: a callback can be cancelled@test/unit/threads:threads@opal_memhooks/events/dispatcher.c@s/PTHREAD_CANCEL_DISABLE/PTHREAD_CANCEL_ENABLE/
crash: the library can be unloaded@test/stress/unload@Makefile@s/-Wl,-z,nodelete//;/^libopal_memhooks.la:/s/$/ Makefile/
crash: unsubscribe does not wait@test/unit/threads:threads@opal_memhooks/events/subscribe.c@s/^\twait_for(channel, bit);//
growth: no default limit@test/unit/cache@opal_memhooks/base/settings.c@s/(size_t)1 << 17/(size_t)-1/
growth: no cap on the arena@test/unit/cache@opal_memhooks/base/arena.c@s/cap = bytes;/cap = bytes << 8;/
growth: merging is free@test/unit/limits@opal_memhooks/cache/merge.c@s/high - low > credit/0/
rights: they are not compared@test/unit/cache@opal_memhooks/cache/lookup.h@s/including\[access\]/including[0]/
rights: a merge that lost a race is used@test/unit/cache@opal_memhooks/cache/miss.c@s/!kept && miss->merged/0/
range: its end is not compared@test/unit/cache@opal_memhooks/cache/lookup.h@s/start + (length - 1)/start + !length/
lifetime: a held key is dropped@test/unit/cache@opal_memhooks/cache/reclaim.c@s/omh_is_idle(region)\s*? /1 ? /
host: errno changes@test/unit/events@opal_memhooks/events/dispatcher.c@s/errno = saved_errno;/(void)saved_errno;/
host: the fifth argument is lost@test/routes/routes.sh@components/memory/patcher/hook.c@s/args\[4\]/0/
denied: membarrier is assumed@test/stress/process:sandbox@opal_memhooks/init.c@s/has_barrier = !error/has_barrier = true/
denied: a component that declines counts@test/unit/framework@opal_memhooks/events/framework.c@s/^\t\treturn failure;/\t\treturn NULL;/
fork: the child keeps the regions@test/stress/process:fork@opal_memhooks/init.c@s/^\tomh_sets_forked();//
fork: our handlers come after the host's@test/stress/process:sandbox@opal_memhooks/init.c@s/__attribute__((constructor))//
fork: old kernels are trusted@test/stress/process:fork@opal_memhooks/init.c@s/!omh_os_fork_keeps_pins()/0/
waiting: reg is called under the lock@test/unit/threads:threads@opal_memhooks/cache/miss.c@s/^\terror = omh_run_reg(.*/pthread_mutex_lock(\&cache->set.lock); & pthread_mutex_unlock(\&cache->set.lock);/
waiting: a hit takes the lock@test/unit/threads:threads@opal_memhooks/cache/get.c@s/^\tindex = &cache->set.indexes\[access\];/& pthread_mutex_lock(\&cache->set.lock); pthread_mutex_unlock(\&cache->set.lock);/
protocol: membarrier is only a query@test/unit/interleavings@opal_memhooks/base/os_linux.c@s/return expedite(BARRIER_PRIVATE_EXPEDITED);/return call_membarrier(BARRIER_QUERY) < 0;/
protocol: no second range check after a slow hit@test/unit/interleavings@opal_memhooks/cache/lookup.c@s/^\tif (omh_covers(ref, index, start, length))/if (1)/
protocol: no second range check after a first hit@test/unit/interleavings@opal_memhooks/cache/get.c@s/^\t    omh_covers(found, index, (uintptr_t)addr, length)) {/1) {/
protocol: no second read of the state in a hold@test/unit/interleavings@opal_memhooks/cache/counts.c@s/^\t\t\tif (omh_join(ref))/if (omh_join(ref) || 1)/
protocol: the counts are read before the fast reference@test/unit/interleavings@opal_memhooks/cache/counts.c@s/^\tfast = atomic_load(&hot->fast_ref) == ref;/count = read_count(hot, ref);/;s/^\tcount = read_count(hot, ref);/fast = atomic_load(\&hot->fast_ref) == ref;/
protocol: a region is unindexed while it is live@test/unit/interleavings@opal_memhooks/regions/set.c@s/^\t\/\* The state first:/unindex(set, region); omh_pause(OMH_PAUSE_IN_WITHDRAW); &/
protocol: an exiting thread keeps using its record@test/unit/interleavings@opal_memhooks/cache/counts.c@/^\tomh_this_thread = .*no_hot_part/d
protocol: an exiting thread never frees its record@test/unit/interleavings@opal_memhooks/cache/counts.c@/record)->taken, false/d
protocol: deliver does not wait for a hook@test/unit/interleavings@opal_memhooks/regions/mark.c@s/? mark_watch_if_met/? mark_if_met/
stale: a release passes by a node that has gained a region@test/unit/model@opal_memhooks/regions/set.c@/epoch, epoch + [12]/d
limits: a held region is merged@test/unit/limits@opal_memhooks/cache/merge.c@s/ || !omh_is_idle(old)//
limits: other caches do not give way@test/unit/limits@opal_memhooks/cache/budget.c@s/if (!may_dereg_for(other))/if (1)/
limits: other caches need no consent@test/unit/limits@opal_memhooks/cache/budget.c@s/if (!may_dereg_for(other))/if (0)/
limits: there is no budget@test/unit/limits@opal_memhooks/cache/budget.h@s/cache->budgeted && left/0 \&\& left/
limits: a request that cannot fit evicts@test/unit/limits@opal_memhooks/cache/shortage.c@s/&& !cannot_fit(/\&\& !0 | cannot_fit(/
limits: a late dereg is not waited for@test/unit/limits@opal_memhooks/cache/shortage.c@s/shortage->freed && !shortage->has_waited/0/
limits: a barrier is put off for good@test/unit/transport@opal_memhooks/cache/reclaim.c@s/+ BATCH_MISSES;/+ 100000;/
fork: deregs under way are not waited for@test/unit/transport@opal_memhooks/cache/progress.c@s/omh_cache_await_deregs(cache);//
fork: hidden pages stay registered@test/unit/transport@opal_memhooks/cache/progress.c@s/omh_cache_retire_idle(cache);//
waiting: there is no end to patience@test/unit/transport@opal_memhooks/base/wait.c@s/if (.waited >= OMH_PATIENCE_NS)/if (0)/
END
[ "$survivors" = 0 ] || fail "$survivors removals went unnoticed"

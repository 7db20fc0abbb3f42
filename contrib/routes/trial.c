/* One route against one cache, in a child, so that a crash or a hang is a verdict like another. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

enum {
	OLD = 0x5a,
	NEW = 0xc3,
	TIME_LIMIT_S = 30
};

static struct route_span target;
static _Atomic bool listening, heard_first;
static _Atomic unsigned heard_pages; /* a bit for each of the target's */

static bool is_intact(void)
{
	unsigned char resident[4];

	/* A resident page can be read, whatever has happened to its mapping. */
	return !mincore(target.start, 1, resident) && resident[0] & 1 &&
	       *(volatile char *)target.start == OLD;
}

void route_heard(const void *addr, size_t length, bool late)
{
	uintptr_t first = (uintptr_t)addr, last = first + length - 1;
	unsigned pages = 0;
	int saved_errno = errno;

	if (!listening || !length)
		return;
	for (size_t i = 0, page = fixture_page(); i < target.length / page; i++) {
		uintptr_t start = (uintptr_t)target.start + i * page;

		if (first < start + page && (last >= start || last < first))
			pages |= 1u << i;
	}
	if (pages && !atomic_fetch_or(&heard_pages, pages))
		heard_first = !late && is_intact();
	errno = saved_errno;
}

static bool heard_all(void)
{
	return heard_pages == (1u << target.length / fixture_page()) - 1;
}

static enum route_outcome because(struct route_verdict *verdict, enum route_outcome outcome,
				  const char *what, int error)
{
	snprintf(verdict->why, sizeof(verdict->why), "%s%s%s", what, error ? ": " : "",
		 error ? strerror(error) : "");
	return outcome;
}

/* Older kernels refuse some kinds of memory, such as System V segments. */
static bool pin(struct route_span buffer, void **key, struct route_verdict *verdict)
{
	const struct omh_registrar *pins = route_pins_registrar();

	if (pins->reg(pins->context, buffer.start, buffer.length, OMH_ACCESS_LOCAL_WRITE, key))
		verdict->unpinnable = true;
	return !verdict->unpinnable;
}

static void unpin(void *key)
{
	route_pins_registrar()->dereg(route_pins_registrar()->context, key);
}

static enum route_outcome judge(struct route_fixture *fixture, void *deaf_key,
				const struct route_subject *subject, struct route_verdict *verdict)
{
	const struct route *route = fixture->route;
	int kept = subject->remember ? subject->remember(fixture->buffer) : 1;

	if (kept < 0)
		return because(verdict, ROUTE_BROKEN, "cannot cache the buffer", -kept);
	target = fixture->target;
	listening = true;
	errno = EDOM; /* which no memory call sets */
	verdict->result = route->release(fixture);
	verdict->error = errno;
	if (verdict->result == -1 && !(route->flags & ROUTE_FAILS))
		return because(verdict, ROUTE_ABSENT, "the call failed", verdict->error);

	/* Now, for promise 1 holds from the moment that the call returns. */
	int trusted = subject->trusts && !subject->registers_when_asked
			      ? subject->trusts(fixture->buffer)
			      : 1;

	/* Late events reach subscribers from another thread. */
	for (int ms = 0; subject->patience_ms > ms && kept && !trusted && !heard_all(); ms++)
		usleep(1000);
	listening = false;
	verdict->heard_all = heard_all();
	verdict->heard_first = heard_first;
	if (!route_reclaim(fixture))
		return because(verdict, ROUTE_ABSENT, "the address could not be used again", 0);
	if (route->flags & ROUTE_MAY_KEEP && is_intact())
		return because(verdict, ROUTE_ABSENT, "the pages were kept", 0);

	memset(fixture->buffer.start, NEW, fixture->buffer.length);
	void *new_key;

	if (!pin(fixture->buffer, &new_key, verdict))
		return ROUTE_ABSENT;
	unpin(new_key);
	verdict->goes_stale = route_pins_check(deaf_key, fixture->buffer) == -ESTALE;
	if (route->flags & ROUTE_COPIES && !verdict->goes_stale)
		return because(verdict, ROUTE_ABSENT,
			       verdict->pinned ? "this kernel leaves pinned pages in place"
					       : "only a real pin could show a copy",
			       0);
	if (subject->trusts && subject->registers_when_asked)
		trusted = subject->trusts(fixture->buffer);
	int served = subject->check ? subject->check(fixture->buffer) : 0;

	if (trusted < 0 || (served && served != -ESTALE && served != -ENOTSUP))
		return because(verdict, ROUTE_BROKEN, "the cache failed",
			       trusted < 0 ? -trusted : -served);
	if (served == -ESTALE || (kept && trusted && verdict->goes_stale))
		return ROUTE_STALE;
	return !kept ? ROUTE_UNCACHED : trusted ? ROUTE_MISSED : ROUTE_DROPPED;
}

static enum route_outcome stage(const struct route *route, const struct route_subject *subject,
				struct route_verdict *verdict)
{
	const char *why = subject->start ? subject->start(subject->arg) : NULL;
	struct route_fixture fixture;
	void *key;

	if (why)
		return because(verdict, ROUTE_BROKEN, why, 0);
	why = route_prepare(route, &fixture);
	if (why)
		return because(verdict, ROUTE_ABSENT, why, 0);
	memset(fixture.buffer.start, OLD, fixture.buffer.length);
	if (!pin(fixture.buffer, &key, verdict))
		return ROUTE_ABSENT;
	if (route_pins_check(key, fixture.buffer) == -ESTALE)
		return because(verdict, ROUTE_BROKEN, "a new pin shows other bytes", 0);
	enum route_outcome outcome = judge(&fixture, key, subject, verdict);

	unpin(key);
	route_finish(&fixture);
	if (subject->stop)
		subject->stop();
	return outcome;
}

static void try_in_child(const struct route *route, const struct route_subject *subject,
			 bool pinning, struct route_verdict *verdict)
{
	struct route_verdict *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
					    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status = 0;

	*verdict = (struct route_verdict){ .outcome = ROUTE_BROKEN };
	if (shared == MAP_FAILED) {
		because(verdict, ROUTE_BROKEN, "cannot map memory", errno);
		return;
	}
	*shared = *verdict;
	fflush(NULL);
	pid_t child = fork();

	if (child == 0) {
		alarm(TIME_LIMIT_S);
		shared->pinned = pinning && !route_pins_open();
		shared->outcome = stage(route, subject, shared);
		route_pins_close();
		_exit(0);
	}
	if (child < 0)
		because(shared, ROUTE_BROKEN, "cannot fork", errno);
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	*verdict = *shared;
	munmap(shared, sizeof(*shared));
	if (status)
		verdict->outcome =
			because(verdict, ROUTE_BROKEN,
				!WIFSIGNALED(status)	      ? "the process exited"
				: WTERMSIG(status) == SIGALRM ? "the process hung"
							      : strsignal(WTERMSIG(status)),
				0);
}

void route_try(const struct route *route, const struct route_subject *subject,
	       struct route_verdict *verdict)
{
	try_in_child(route, subject, true, verdict);
	if (verdict->unpinnable)
		try_in_child(route, subject, false, verdict);
}

const char *route_outcome_name(enum route_outcome outcome)
{
	static const char *const names[] = { "absent", "fresh", "uncached",
					     "missed", "stale", "broken" };

	return names[outcome];
}

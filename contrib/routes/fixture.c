/* The memory of one run of a route. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fixture.h"
#include "private.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

size_t fixture_page(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

size_t route_unit_pages = 4;

size_t fixture_unit(void)
{
	return route_unit_pages * fixture_page();
}

void fixture_place(struct route_fixture *fixture, void *start, size_t length)
{
	fixture->buffer.start = (char *)start + (-(uintptr_t)start & (fixture_page() - 1));
	fixture->buffer.length = length;
	fixture->target = fixture->buffer;
}

const char *fixture_map(struct route_fixture *fixture, int flags, int fd)
{
	fixture->base = mmap(NULL, 3 * fixture_unit(), PROT_READ | PROT_WRITE, flags, fd, 0);
	if (fixture->base == MAP_FAILED)
		return "cannot map memory";
	fixture_own(fixture, fixture->base, 3 * fixture_unit());
	fixture_place(fixture, fixture->base + fixture_unit(), fixture_unit());
	return NULL;
}

const char *fixture_map_private(struct route_fixture *fixture)
{
	return fixture_map(fixture, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

bool fixture_extend_file(struct route_fixture *fixture)
{
	return !ftruncate(fixture->fd, (off_t)(3 * fixture_unit()));
}

/* A file in memory, since Linux refuses lasting pins on most others. */
const char *fixture_map_file(struct route_fixture *fixture, int flags)
{
#ifdef SYS_memfd_create
	fixture->fd = (int)syscall(SYS_memfd_create, "route", 1 /* MFD_CLOEXEC */);
#endif
	if (fixture->fd < 0 || !fixture_extend_file(fixture))
		return "cannot make a file in memory";
	return fixture_map(fixture, flags, fixture->fd);
}

void fixture_own(struct route_fixture *fixture, void *start, size_t length)
{
	for (size_t i = 0; i < COUNT(fixture->owned); i++) {
		if (!fixture->owned[i].length) {
			fixture->owned[i] = (struct route_span){ start, length };
			return;
		}
	}
}

static bool contains(const void *outer, size_t size, const void *inner, size_t length)
{
	return outer && size >= length && (uintptr_t)inner - (uintptr_t)outer <= size - length;
}

void fixture_disown(struct route_fixture *fixture, const void *start, size_t length)
{
	for (size_t i = 0; i < COUNT(fixture->owned); i++) {
		struct route_span span = fixture->owned[i];

		if (!contains(span.start, span.length, start, length))
			continue;
		size_t before = (size_t)((const char *)start - span.start);

		fixture->owned[i].length = before;
		fixture_own(fixture, span.start + before + length, span.length - before - length);
		return;
	}
}

bool fixture_is_within(const struct route_fixture *fixture, const void *block, size_t size)
{
	return contains(block, size, fixture->buffer.start, fixture->buffer.length);
}

/* By a hint, since MAP_FIXED is itself a route, and its event would hide a missed one. */
bool fixture_map_vacant(struct route_fixture *fixture, char *start, size_t length)
{
	char *got = mmap(start, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (got == start)
		fixture_own(fixture, start, length);
	else if (got != MAP_FAILED)
		munmap(got, length);
	return got == start;
}

int fixture_join(struct route_fixture *fixture)
{
	fixture->has_thread = false;
	sem_post(&fixture->leave);
	return pthread_join(fixture->thread, NULL);
}

static long as_libc_fails(long result)
{
	if (result >= 0 || result < -4095)
		return result;
	errno = (int)-result;
	return -1;
}

long fixture_inline_call(long number, long a, long b, long c, long d, long e, long f)
{
	return as_libc_fails(omh_syscall(number, (uintptr_t)a, (uintptr_t)b, (uintptr_t)c,
					 (uintptr_t)d, (uintptr_t)e, (uintptr_t)f));
}

/* A function with the arguments of fixture_inline_call. Its trap is filled in at run time, since a
 * survey could take a constant for code. */
#ifdef __x86_64__
static const uint8_t template[] = {
	0xf3, 0x0f, 0x1e, 0xfa,	      /* endbr64 */
	0x48, 0x89, 0xf8,	      /* mov %rdi, %rax */
	0x48, 0x89, 0xf7,	      /* mov %rsi, %rdi */
	0x48, 0x89, 0xd6,	      /* mov %rdx, %rsi */
	0x48, 0x89, 0xca,	      /* mov %rcx, %rdx */
	0x4d, 0x89, 0xc2,	      /* mov %r8, %r10 */
	0x4d, 0x89, 0xc8,	      /* mov %r9, %r8 */
	0x4c, 0x8b, 0x4c, 0x24, 0x08, /* mov 8(%rsp), %r9 */
	0x0f, 0x04, 0xc3,	      /* syscall, less one; ret */
};
#elif defined(__aarch64__)
static const uint32_t template[] = {
	0xaa0003e8, 0xaa0103e0, 0xaa0203e1, 0xaa0303e2, /* x8, x0, x1, x2 = x0, x1, x2, x3 */
	0xaa0403e3, 0xaa0503e4, 0xaa0603e5,		/* x3, x4, x5 = x4, x5, x6 */
	0xd4000000, 0xd65f03c0,				/* svc 0, less one; ret */
};
#endif

typedef long call_fn(long number, long a, long b, long c, long d, long e, long f);
static call_fn *_Atomic generated;

const char *fixture_generate_code(void)
{
#if defined(__x86_64__) || defined(__aarch64__)
	const volatile uint32_t one = 1;
	const uint32_t trap = template[COUNT(template) - 2] + one;
	char *code = generated ? NULL
			       : mmap(NULL, sizeof(template), PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (!code || code == MAP_FAILED)
		return code ? "cannot map memory" : NULL;
	memcpy(code, template, sizeof(template));
	memcpy(code + sizeof(template) - 2 * sizeof(*template), &trap, sizeof(*template));
	if (mprotect(code, sizeof(template), PROT_READ | PROT_EXEC))
		return "this process may not generate code";
	__builtin___clear_cache(code, code + sizeof(template));
	generated = (call_fn *)(uintptr_t)code;
	return NULL;
#else
	return "on this processor no code is patched, so the row above shows the same";
#endif
}

long fixture_generated_call(long number, long a, long b, long c, long d, long e, long f)
{
	return generated ? as_libc_fails(generated(number, a, b, c, d, e, f))
			 : fixture_inline_call(number, a, b, c, d, e, f);
}

const char *route_prepare(const struct route *route, struct route_fixture *fixture)
{
	const char *why = route->way == ROUTE_BY_JIT ? fixture_generate_code() : NULL;

	*fixture = (struct route_fixture){ .route = route, .fd = -1, .segment_id = -1 };
	sem_init(&fixture->ready, 0, 0);
	sem_init(&fixture->leave, 0, 0);
	return why ? why : route->prepare(fixture);
}

bool route_reclaim(struct route_fixture *fixture)
{
	struct route_span target = fixture->target;

	if (fixture->route->reclaim && fixture->route->reclaim(fixture))
		return true;
	for (size_t i = 0; i < COUNT(fixture->owned); i++)
		if (contains(fixture->owned[i].start, fixture->owned[i].length, target.start,
			     target.length))
			return true;
	return fixture_map_vacant(fixture, target.start, target.length);
}

void route_finish(struct route_fixture *fixture)
{
	if (fixture->has_thread)
		fixture_join(fixture);
	for (size_t i = 0; i < COUNT(fixture->owned); i++)
		if (fixture->owned[i].length)
			munmap(fixture->owned[i].start, fixture->owned[i].length);
	while (fixture->blocks) {
		void **block = fixture->blocks;

		fixture->blocks = *block;
		free(block);
	}
	if (fixture->break_start && sbrk(0) == fixture->base)
		brk(fixture->break_start);
	if (fixture->segment)
		shmdt(fixture->segment);
	if (fixture->library)
		dlclose(fixture->library);
	if (fixture->fd >= 0)
		close(fixture->fd);
	sem_destroy(&fixture->ready);
	sem_destroy(&fixture->leave);
}

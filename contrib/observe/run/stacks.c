/*
 * The call stacks of buffers' uses and releases, for the trace.
 *
 * Unwinding takes microseconds, so it is done only where a cache would have work: for a buffer
 * that is new since the last release, and for a release near a buffer. A hook only stores its
 * stack. The next MPI call, or the exit, finds the files that the frames belong to.
 */
#include "stacks.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <inttypes.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "contrib/observe/mpi/jit.h"
#include "contrib/observe/mpi/site.h"
#include "contrib/trace/reader.h"
#include "private.h"

#define SITES 8192
#define PROBES 32
#define FRAMES 32
#define FRAMES_WRITTEN 10
#define LIBRARY_FRAMES_WRITTEN 3
#define RECENT 4096
#define CHUNKS 65536 /* addresses share them, which only costs a needless unwinding */
#define CHUNK_SHIFT 20

static struct stack {
	_Atomic uint64_t hash; /* 0 while the entry is free */
	struct stack *next;    /* of the unwritten */
	bool is_release;
	int count;
	void *frames[FRAMES];
} stacks[SITES];
static struct stack *_Atomic unwritten;

static atomic_bool started, chunk_has_buffer[CHUNKS];
static _Atomic uint64_t releases;
static _Atomic uint64_t recent[RECENT]; /* a use's hash, with its site in the low 16 bits */
static OMH_TLS bool unwinding;		/* the unwinder may call free, and holds a lock */

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15u;
	return hash ^ hash >> 29;
}

/* Hook context. */
static uint16_t site_of_stack(bool is_release)
{
	void *frames[FRAMES];
	uint64_t hash = is_release;
	int count;

	unwinding = true;
	count = backtrace(frames, FRAMES);
	unwinding = false;
	for (int i = 0; i < count; i++)
		hash = mix(hash, (uintptr_t)frames[i]);
	hash |= UINT64_C(1) << 63;
	for (size_t probe = 0; probe < PROBES; probe++) {
		struct stack *stack = &stacks[(hash + probe) % SITES];
		uint64_t found = 0;

		if (atomic_compare_exchange_strong(&stack->hash, &found, hash)) {
			stack->is_release = is_release;
			stack->count = count;
			memcpy(stack->frames, frames, sizeof(frames));
			stack->next = atomic_load(&unwritten);
			while (!atomic_compare_exchange_weak(&unwritten, &stack->next, stack))
				;
		} else if (found != hash) {
			continue;
		}
		return (uint16_t)(stack - stacks + 1);
	}
	return 0;
}

static size_t chunk_count(uintptr_t start, size_t length)
{
	const size_t count = ((start + length - 1) >> CHUNK_SHIFT) - (start >> CHUNK_SHIFT) + 1;

	return count < CHUNKS ? count : CHUNKS;
}

static atomic_bool *chunk_at(uintptr_t start, size_t index)
{
	return &chunk_has_buffer[((start >> CHUNK_SHIFT) + index) % CHUNKS];
}

/* Hook context. */
static uint16_t site_of_release(uintptr_t start, size_t length, unsigned flags)
{
	size_t left = chunk_count(start, length);
	uint16_t site = 0;

	if (unwinding || flags & (OMH_EVENT_MALLOC | OMH_EVENT_SUPPORT_LOST))
		return 0;
	while (left && !atomic_load_explicit(chunk_at(start, left - 1), memory_order_relaxed))
		left--;
	if (!left)
		return 0;
	atomic_fetch_add(&releases, 1);
	if (unwind_begin()) {
		site = site_of_stack(true);
		unwind_end();
	}
	return site;
}

uint16_t stacks_site_of_buffer(const struct mpi_call *call, const struct mpi_buffer *buffer)
{
	/* The depth of the stack tells apart most callers of a function that wraps MPI. */
	const uint64_t values[] = { (uintptr_t)call->return_address, (uintptr_t)buffer,
				    buffer->start, buffer->bytes, atomic_load(&releases) };
	uint64_t hash = 0, use;

	if (!atomic_load(&started))
		return 0;
	for (size_t i = 0; i < sizeof(values) / sizeof(*values); i++)
		hash = mix(hash, values[i]);
	use = atomic_load(&recent[hash % RECENT]);
	if ((use ^ hash) >> 16) {
		for (size_t i = chunk_count(buffer->start, buffer->bytes); i--;)
			atomic_store_explicit(chunk_at(buffer->start, i), true,
					      memory_order_relaxed);
		use = hash >> 16 << 16 | site_of_stack(false);
		atomic_store(&recent[hash % RECENT], use);
		stacks_write();
	}
	return (uint16_t)use;
}

void stacks_start(void)
{
	void *frame;

	backtrace(&frame, 1); /* the first call loads the unwinder, which a hook must not do */
	atomic_store(&started, true);
	omh_trace_locate_with(site_of_release);
}

/* ---- From addresses to the frames of the trace ---- */

static bool is_named(const char *path, const char *prefix)
{
	return !strncmp(basename(path), prefix, strlen(prefix));
}

static bool is_libc(const char *path)
{
	return is_named(path, "libc.so") || is_named(path, "libc-2.");
}

/* Nobody wants to hear that free released the pages, or that MPI's bindings sent them. */
static bool is_runtime(const char *path)
{
	static const char *const prefixes[] = {
		"libopal_memhooks", "ld-",	   "libpthread",  "libstdc++",	 "libc++",
		"libgfortran",	    "libjemalloc", "libtcmalloc", "libmimalloc", "libmpi",
		"libopen-",	    "mca_",	   "libucm.",	  "libucs.",	 "libucp.",
		"libuct",	    "libfabric",
	};

	for (size_t i = 0; i < sizeof(prefixes) / sizeof(*prefixes); i++)
		if (is_named(path, prefixes[i]))
			return true;
	return is_libc(path);
}

/*
 * Whether glibc's malloc chose to release. Its functions are mostly nameless, but it is the one
 * part of libc that stands above the system call's own frame, apart from the loader's and
 * malloc_trim.
 */
static bool is_by_malloc(const struct stack *stack)
{
	bool past_call = false, found = false;

	for (int i = 0; stack->is_release && i < stack->count; i++) {
		Dl_info info;

		if (!dladdr(stack->frames[i], &info) || !is_runtime(info.dli_fname))
			break;
		if (is_named(info.dli_fname, "ld-") ||
		    (info.dli_sname && !strcmp(info.dli_sname, "malloc_trim")))
			return false;
		found |= past_call && is_libc(info.dli_fname);
		past_call |= !is_named(info.dli_fname, "libopal_memhooks");
	}
	return found;
}

static bool is_in_program(const void *address)
{
	struct link_map *map;
	Dl_info info;

	return dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP) && !*map->l_name;
}

static void write_frame(const struct stack *stack, const char *module, uintptr_t offset,
			unsigned flags)
{
	char head[160], *path = realpath(module, NULL);
	struct stat status;

	snprintf(head, sizeof(head),
		 "frame => # site:%td, flags:%#x, offset:%#" PRIxPTR ", modified:%jd, text:",
		 stack - stacks + 1, flags, offset,
		 (intmax_t)(path && !stat(path, &status) && status.st_mtime > 0 ? status.st_mtime
										: 0));
	omh_trace_note(head, path ? path : module);
	free(path);
}

static void write_stack(const struct stack *stack)
{
	const unsigned flags = is_by_malloc(stack) ? READER_BY_MALLOC : 0;
	int written = 0;

	for (int i = 0; i < stack->count && written < FRAMES_WRITTEN; i++) {
		uintptr_t offset;
		const char *module = site_module(stack->frames[i], &offset);
		const bool in_program = is_in_program(stack->frames[i]);

		if (in_program ||
		    (module && !is_runtime(module) && written < LIBRARY_FRAMES_WRITTEN)) {
			write_frame(stack, module, offset,
				    flags | (in_program ? READER_IN_PROGRAM : 0));
			written++;
		}
	}
	if (!written && flags)
		write_frame(stack, "", 0, flags);
}

void stacks_write(void)
{
	for (const struct stack *stack = atomic_exchange(&unwritten, NULL); stack;
	     stack = stack->next)
		write_stack(stack);
}

/*
 * Searches an object's code for system calls, and sorts them: of no concern, easy to patch, or in
 * doubt. One in doubt settles the matter, and then nothing of the object is patched.
 */
#include "scan.h"

#include <string.h>

#include "deadline.h"
#include "private.h"
#include "state.h"

#define CHUNK ((size_t)1 << 20)
#define CHUNKS_AHEAD 4
#define LONGEST_CALL 4
#define POPULATE_READ 22
#define WORK_TO_GLANCE 4096
#define PASSES_TO_FOLLOW 4
#define SYS_CLONE3 435

#define MALFORMED "has code that cannot be read"
#define TOO_LARGE "has more code than there was time to survey"

struct search {
	const struct omh_object *object;
	struct omh_span code;
	omh_matters_fn *matters;
	bool manages_threads;
	struct omh_scan *scan;
};

static bool is_hooked(long number)
{
	return omh_patcher_hooks(number);
}

/* liburing maps, advises and unmaps only its rings, in ways that are often too tight to patch. */
static bool sets_up_ring(long number)
{
	return number == SYS_io_uring_setup;
}

static bool can_read_page(uintptr_t address)
{
	return omh_call_can_read((const void *)omh_page_down(address));
}

bool omh_scan_can_read(const struct omh_object *object)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		const Elf64_Phdr *load = &object->segments[i];

		/* The host may protect its own data, and the loader fails if that is cut short. */
		if (load->p_type == PT_LOAD && (load->p_flags & (PF_R | PF_W)) == PF_R &&
		    load->p_filesz &&
		    !can_read_page(object->base + load->p_vaddr + load->p_filesz - 1))
			return false;
	}
	return true;
}

/* Maps these pages at once, which is faster than faults. False if any cannot be read. */
static bool fetch(struct omh_span bytes)
{
	const uintptr_t start = omh_page_down((uintptr_t)bytes.start), end = (uintptr_t)bytes.end;

	if (!omh_syscall(SYS_madvise, start, end - start, POPULATE_READ, 0, 0, 0))
		return true;
	/* Before Linux 5.14. */
	for (uintptr_t page = start; page < end; page += omh_page_size)
		if (!can_read_page(page))
			return false;
	return true;
}

static bool is_ours(struct omh_span function)
{
	return function.start == (uint8_t *)omh_syscall ||
	       function.start == (uint8_t *)omh_patcher.entry;
}

static const char *judge_stray(const struct search *search, const uint8_t *call)
{
	if (!omh_object_has_unwind_table(search->object))
		return "may make system calls of its own, and has no unwind table to find them by";
	if (!omh_deadline_allows(16 * WORK_TO_GLANCE))
		return TOO_LARGE;
	return omh_code_is_stray_call(search->code, call, search->matters)
		       ? "may make memory system calls in code that its unwind table leaves out"
		       : NULL;
}

struct ways {
	const struct search *search;
	struct omh_span function, last_part;
	struct omh_side_entries entries;
};

static void note_entry(const uint8_t *target, void *arg)
{
	struct ways *ways = arg;

	if (!omh_span_has(ways->function, target) || target == ways->function.start)
		return;
	if (ways->entries.count < OMH_SIDE_ENTRIES)
		ways->entries.at[ways->entries.count] = target;
	ways->entries.count++;
}

/* To the unwind table a cold part is another function, but unlike one it jumps back. */
static void follow_exit(const uint8_t *target, void *arg)
{
	struct ways *ways = arg;
	const struct omh_span code = ways->search->code;

	ways->entries.has_switch |= !target;
	if (!omh_span_has(code, target) || omh_span_has(ways->last_part, target))
		return;

	const struct omh_span part = omh_object_function(ways->search->object, target);

	if (!omh_span_has(code, part.start) || part.end > code.end)
		return;
	ways->last_part = part;
	if (omh_span_length(part) > CHUNK ||
	    !omh_deadline_allows(omh_span_length(part) * OMH_WORK_TO_DECODE))
		ways->entries.count = OMH_SIDE_ENTRIES + 1;
	else
		omh_code_list_exits(part, note_entry, ways);
}

static const char *judge(struct search *search, uint8_t *call)
{
	struct omh_site site = { .call = call, .protection = omh_code_protection(search->object) };
	const struct omh_span function = omh_object_function(search->object, call);
	struct omh_scan *const scan = search->scan;

	if (!omh_span_has(search->code, function.start) || function.end > search->code.end)
		return judge_stray(search, call);
	if (is_ours(function))
		return NULL;
	if (!omh_deadline_allows(omh_span_length(function) * OMH_WORK_TO_DECODE))
		return TOO_LARGE;
	if (omh_span_length(function) > CHUNK)
		return "may make system calls in a function that is too long to read";

	const int found = omh_code_examine(search->code, function, &site);

	if (site.follows_breakpoint)
		return "has a breakpoint where it may make a system call";
	if (found <= 0)
		return found ? "may make system calls in a function that cannot be decoded" : NULL;
	search->manages_threads |=
		site.number == SYS_exit || site.number == SYS_clone || site.number == SYS_CLONE3;

	struct ways ways = { .search = search, .function = function };

	omh_code_list_exits(function, follow_exit, &ways);

	const bool is_constant = site.number != OMH_ANY_NUMBER;
	const bool has_side_entry = ways.entries.count || ways.entries.has_switch;

	if (!omh_deadline_allows(omh_span_length(function) * OMH_WORK_TO_DECODE *
				 (is_constant && !has_side_entry ? 1 : PASSES_TO_FOLLOW)))
		return TOO_LARGE;
	if (is_constant && !has_side_entry
		    ? !search->matters(site.number)
		    : omh_code_is_harmless(function, &ways.entries, NULL, call, search->matters))
		return NULL;
	if (!site.at ||
	    (has_side_entry && site.at != call &&
	     !omh_code_is_harmless(function, &ways.entries, site.at, call, search->matters)))
		return "makes system calls of its own that cannot be patched";
	if (scan->count == OMH_BATCH)
		return "has more system calls than can be patched";
	scan->sites[scan->count++] = site;
	return NULL;
}

/* The calls that begin in the chunk. The one after it has been fetched too. */
static const char *search_chunk(struct search *search, struct omh_span chunk)
{
	struct omh_span rest = { chunk.start, search->code.end - chunk.end > LONGEST_CALL
						      ? chunk.end + LONGEST_CALL
						      : search->code.end };

	for (uint8_t *call; (call = omh_code_find_call(rest)) && call < chunk.end;
	     rest.start = call + 1) {
		const char *fault = omh_deadline_allows(WORK_TO_GLANCE) ? NULL : TOO_LARGE;

		if (!fault && omh_code_may_be_call(search->code, call))
			fault = judge(search, call);
		if (fault) {
			search->scan->doubt = call;
			return fault;
		}
	}
	return NULL;
}

static struct omh_span chunk_at(struct omh_span code, uint8_t *start)
{
	return (struct omh_span){ start,
				  (size_t)(code.end - start) > CHUNK ? start + CHUNK : code.end };
}

/* Faults alone keep a disk half idle. */
static void read_ahead(struct omh_span code, uint8_t *from)
{
	for (size_t i = 0; i < CHUNKS_AHEAD && from < code.end; i++) {
		const struct omh_span chunk = chunk_at(code, from);

		omh_syscall(SYS_madvise, omh_page_down((uintptr_t)from), omh_span_length(chunk),
			    MADV_WILLNEED, 0, 0, 0);
		from = chunk.end;
	}
}

static const char *search_code(struct search *search)
{
	const struct omh_span code = search->code;
	const char *fault = NULL;
	uint8_t *fetched = code.start;

	for (struct omh_span chunk = chunk_at(code, code.start); !fault && chunk.start < chunk.end;
	     chunk = chunk_at(code, chunk.end)) {
		const struct omh_span wanted = { fetched, chunk_at(code, chunk.end).end };

		if (!omh_deadline_allows(omh_span_length(chunk)))
			return TOO_LARGE;
		if (omh_deadline_has_read_disk())
			read_ahead(code, fetched);
		if (wanted.start < wanted.end && !fetch(wanted))
			return MALFORMED;
		fetched = wanted.end;
		fault = search_chunk(search, chunk);
	}
	return fault;
}

/* A stub needs a stack of some size, and libc's thread-local storage. */
static const char *why_not_patchable(const struct search *search)
{
	const struct omh_scan *scan = search->scan;

	/* The thread in which a sanitizer or tcmalloc looks for leaks has both. */
	if (search->manages_threads && !omh_object_defines(search->object, "tc_malloc") &&
	    !omh_object_defines(search->object, "__sanitizer_set_report_path"))
		return "makes memory system calls of its own, and runs threads without libc";
	if (omh_object_relocates_text(search->object))
		return "makes memory system calls of its own, in code that the loader rewrites";
	if (!omh_span_has(search->code, scan->sites[0].at) ||
	    !omh_span_has(search->code, scan->sites[scan->count - 1].at))
		return "makes memory system calls of its own in more than one segment";
	return NULL;
}

/* Not memmem: a sanitizer checks that, and stops the program at the padding between its constants.
 * This is Horspool's search, for a mark of under 256 bytes. */
__attribute__((no_sanitize_address)) static bool holds(struct omh_span bytes, const char *mark,
						       size_t length)
{
	uint8_t steps[UINT8_MAX + 1];

	memset(steps, (int)length, sizeof(steps));
	for (size_t i = 0; i + 1 < length; i++)
		steps[(uint8_t)mark[i]] = (uint8_t)(length - 1 - i);
	for (size_t end = length; end <= omh_span_length(bytes);
	     end += steps[bytes.start[end - 1]]) {
		size_t same = 0;

		while (same < length && bytes.start[end - length + same] == (uint8_t)mark[same])
			same++;
		if (same == length)
			return true;
	}
	return false;
}

static const char *search_for_cuda(struct omh_span bytes)
{
	/* Put together here, or this library's own constants would hold it. */
	static const volatile char initial = 'c';
	char mark[] = "?udaErrorCudartUnloading";

	mark[0] = initial;
	for (struct omh_span chunk = chunk_at(bytes, bytes.start); chunk.start < chunk.end;
	     chunk = chunk_at(bytes, chunk.end)) {
		const struct omh_span part = {
			chunk.start - (chunk.start > bytes.start ? sizeof(mark) : 0), chunk.end
		};

		if (!omh_deadline_allows(omh_span_length(part)))
			return TOO_LARGE;
		if (!fetch(part))
			return MALFORMED;
		if (holds(part, mark, sizeof(mark)))
			return "holds NVIDIA's CUDA runtime, whose licence does not let it be surveyed";
	}
	return NULL;
}

/* nvcc links that runtime in by default. It exports nothing, but has a table of its errors' names,
 * and needs two functions that few others do, which spares most objects the search. */
static const char *look_for_cuda(const struct omh_object *object)
{
	const char *fault = NULL;

	if (!omh_object_imports(object, "dlvsym") && !omh_object_imports(object, "mkfifo"))
		return NULL;
	for (size_t i = object->segment_count; i-- && !fault;) {
		const Elf64_Phdr *load = &object->segments[i];
		uint8_t *const start = (uint8_t *)(object->base + load->p_vaddr);

		if (load->p_type == PT_LOAD && (load->p_flags & (PF_R | PF_W)) == PF_R)
			fault = search_for_cuda((struct omh_span){ start, start + load->p_filesz });
	}
	return fault;
}

const char *omh_scan(const struct omh_object *object, struct omh_scan *scan)
{
	const bool is_liburing = !strncmp(omh_object_soname(object), "liburing", 8);
	struct search search = { .object = object,
				 .matters = is_liburing ? sets_up_ring : is_hooked,
				 .scan = scan };
	const char *fault;
	struct omh_span text;
	size_t work = 0;

	scan->count = 0;
	scan->doubt = NULL;
	if (!omh_object_has_plain_text(object))
		return "has code that is writable, or cannot be read";
	for (size_t i = 0; (text = omh_object_text(object, i)).start; i++)
		work += omh_span_length(omh_object_code(object, text));
	if (!omh_deadline_begin(work))
		return TOO_LARGE;
	fault = look_for_cuda(object);
	for (size_t i = 0; !fault && (text = omh_object_text(object, i)).start; i++) {
		const size_t before = scan->count;

		search.code = omh_object_code(object, text);
		fault = search_code(&search);
		if (!fault && scan->count > before)
			fault = why_not_patchable(&search);
	}
	omh_deadline_end();
	return fault;
}

/*
 * A laptop's MPI installs no hooks at all, so the answer cannot be asked for. It follows the route
 * table (test/routes/route-table), in which the hooks of Open MPI, UCX and libfabric agree.
 */
#include "route.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "components/memory/common/calls.h"
#include "contrib/observe/mpi/jit.h"
#include "contrib/observe/mpi/site.h"

/* The kernel's values, which older headers lack. */
enum {
	ADVICE_DONTNEED_LOCKED = 24,
	ADVICE_GUARD_INSTALL = 102,
};

static struct function {
	const char *name;
	const char *start;
	size_t size;
	char head[16]; /* its first instructions, before a runtime patched them */
} by_syscall = { .name = "syscall" }, by_posix = { .name = "posix_madvise" },
  by_mremap = { .name = "mremap" }, by_shmat = { .name = "shmat" };

static OMH_TLS struct omh_call current;
static OMH_TLS bool current_bypasses;

/* It may run where only the general registers are saved, so the copy must not be vectorised. */
static void remember(const struct omh_call *call)
{
	volatile struct omh_call *copy = &current;

	current_bypasses = omh_call_origin & OMH_HOOK_BYPASS;
	copy->number = call->number;
	for (size_t i = 0; i < sizeof(call->args) / sizeof(*call->args); i++)
		copy->args[i] = call->args[i];
}

static void find(struct function *function)
{
	const Elf64_Sym *symbol = NULL;
	Dl_info info;

	function->start = dlsym(RTLD_DEFAULT, function->name);
	if (!dladdr1(function->start, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
		return;
	function->size = symbol->st_size;
	memcpy(function->head, function->start, sizeof(function->head));
}

void route_start(void)
{
	/* The first backtrace loads the unwinder, which a hook could not. */
	backtrace(&(void *){ NULL }, 1);
	find(&by_syscall);
	find(&by_posix);
	find(&by_mremap);
	find(&by_shmat);
	omh_call_spy = remember;
}

static bool is_in(const void *address, const char *const *stems)
{
	const char *module = site_module(address, &(uintptr_t){ 0 });

	for (; module && *stems; stems++)
		if (!strncmp(basename(module), *stems, strlen(*stems)))
			return true;
	return false;
}

#define HOOKING                                                                                    \
	"libc.so", "libc-", "libopen-pal", "libucm", "libfabric", "libmpi.", "libpsm", "mca_"
#define LOADER "ld-", "ld64."

bool route_is_plumbing(const void *address)
{
	return is_in(address,
		     (const char *[]){ HOOKING, LOADER, "libopal_memhooks", "libdl", "libstdc++",
				       "libc++", "libgfortran", "libjemalloc", "libtcmalloc",
				       "libmimalloc", "libmpi_", "libmpifort", "libucp", "libucs",
				       "libuct", "libibverbs", NULL });
}

/* The place in the stack of this function's frame, or -1. */
static int frame_of(const struct stack *stack, const struct function *function)
{
	for (int i = 0; i < stack->count; i++)
		if ((uintptr_t)stack->frames[i] - (uintptr_t)function->start - 1 < function->size)
			return i;
	return -1;
}

static bool is_patched(const struct function *function)
{
	return function->size &&
	       memcmp(function->head, function->start, sizeof(function->head)) != 0;
}

/* A runtime's hook ends in syscall() too. Those of mremap and shmat jump there, and leave no frame.
 */
static bool is_programs_syscall(const struct stack *stack)
{
	const int frame = frame_of(stack, &by_syscall);

	return frame >= 0 && frame + 1 < stack->count &&
	       !is_in(stack->frames[frame + 1], (const char *[]){ HOOKING, NULL }) &&
	       !(current.number == SYS_mremap && is_patched(&by_mremap)) &&
	       !(current.number == SYS_shmat && is_patched(&by_shmat));
}

static bool is_loaders_call(const struct stack *stack)
{
	int i = 0;

	while (i < stack->count &&
	       is_in(stack->frames[i], (const char *[]){ "libopal_memhooks", NULL }))
		i++;
	return i < stack->count && is_in(stack->frames[i], (const char *[]){ LOADER, NULL });
}

/* The name of a route that stock hooks miss although it is a plain call of libc, or NULL. */
static const char *unhooked_call(const struct release *release)
{
	const int advice = (int)current.args[2];

	if (current.number == SYS_mremap)
		return current.args[3] & MREMAP_FIXED && release->start == current.args[4]
			       ? "mremap(MREMAP_FIXED) onto it"
			       : NULL;
	if (current.number == SYS_munmap)
		return is_loaders_call(&release->stack) ? "dlclose" : NULL;
	if (current.number != SYS_madvise)
		return NULL;
	if (advice == ADVICE_DONTNEED_LOCKED)
		return "madvise(MADV_DONTNEED_LOCKED)";
	if (advice == ADVICE_GUARD_INSTALL)
		return "madvise(MADV_GUARD_INSTALL)";
	return frame_of(&release->stack, &by_posix) >= 0 ? "posix_madvise" : NULL;
}

#define CALL(name, reach)                                                                          \
	{                                                                                          \
		SYS_##name, #name, "syscall(SYS_" #name ")", "an inline " #name, reach             \
	}
static const struct {
	long number;
	const char *name, *through_syscall, *made_inline;
	enum check_reach reach;
} calls[] = {
	CALL(munmap, CHECK_HOOKED),
	CALL(madvise, CHECK_HOOKED),
	CALL(mremap, CHECK_HOOKED),
	CALL(mmap, CHECK_HOOKED),
	CALL(brk, CHECK_HOOKED),
	CALL(shmdt, CHECK_HOOKED),
	CALL(shmat, CHECK_HOOKED),
	CALL(process_madvise, CHECK_LIBC),
	CALL(remap_file_pages, CHECK_LIBC),
};

void route_describe(struct release *release, unsigned flags)
{
	const int advice = (int)current.args[current.number == SYS_madvise ? 2 : 3];
	const char *unhooked;

	release->stack.count = 0;
	if (unwind_begin()) {
		release->stack.count = backtrace(release->stack.frames, STACK_DEPTH);
		unwind_end();
	} else {
		checker_fall_short("a JIT compiler runs, so the callers of releases are unknown");
	}
	release->route = release->route ? release->route : "a memory call";
	release->reach = CHECK_HOOKED;
	/* Of the precautions, only a mapping that grows is likely to lose its pages. */
	if (flags & OMH_EVENT_MALLOC ||
	    (flags & OMH_EVENT_PRECAUTION && current.number != SYS_mremap))
		return;
	release->spares_shared =
		(current.number == SYS_madvise || current.number == SYS_process_madvise) &&
		advice != MADV_REMOVE;
	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++) {
		if (calls[i].number != current.number)
			continue;
		release->route = calls[i].name;
		release->reach = calls[i].reach;
		if (is_programs_syscall(&release->stack))
			unhooked = calls[i].through_syscall;
		else if (current_bypasses && frame_of(&release->stack, &by_syscall) < 0)
			unhooked = calls[i].made_inline;
		else
			unhooked = unhooked_call(release);
		if (unhooked) {
			release->route = unhooked;
			release->reach = CHECK_LIBC;
		}
	}
}

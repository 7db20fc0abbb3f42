/* Acts out a life story of a process, given as arguments: see the table at the end. */
#include <dlfcn.h>
#ifdef __GLIBC__
#include <execinfo.h>
#endif
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "harness.h"
#include "test/bench/contender.h"
#include "test/deny.h"

#define BIG ((size_t)40 << 20) /* above any threshold that glibc's malloc may choose */
#define MEMBARRIER_X86_64 324

static struct omh_cache *cache;
static void *library = RTLD_DEFAULT;
static const struct contender *neighbour;
static size_t neighbour_registrations;
uintptr_t held; /* also for modules */
static _Atomic int losses;

static void count_losses(void *addr, size_t length, unsigned flags, void *arg)
{
	(void)addr;
	(void)length;
	(void)arg;
	losses += !!(flags & OMH_EVENT_SUPPORT_LOST);
}

static void *find(const char *name)
{
	void *address = dlsym(library, name);

	if (!address)
		fprintf(stderr, "%s\n", dlerror());
	REQUIRE(address);
	return address;
}

/* Whether the neighbour's own cache had to register the page. */
static bool neighbour_misses(uintptr_t address)
{
	size_t before = neighbour_registrations;

	neighbour->loops->get_put(&(char *){ (char *)(address & -PAGE) }, 1, PAGE);
	return neighbour_registrations > before;
}

static uintptr_t before_release(void *page)
{
	uintptr_t address = (uintptr_t)page;

	REQUIRE(!cache || remember(cache, address));
	if (neighbour) {
		neighbour_misses(address);
		REQUIRE(!neighbour_misses(address));
	}
	return address;
}

static void after_release(const char *route, uintptr_t address)
{
	bool we_saw = !cache || !is_cached(cache, address),
	     they_saw = !neighbour || neighbour_misses(address);

	if (!we_saw || !they_saw)
		fprintf(stderr, "%s was missed by %s\n", route, we_saw ? "the neighbour" : "us");
	REQUIRE(we_saw && they_saw);
}

static void init(const char *unused)
{
	(void)unused;
	REQUIRE(!omh_init());
	cache = make_cache();
}

static void finalize(const char *unused)
{
	(void)unused;
	REQUIRE(!omh_cache_destroy(cache) && !omh_finalize());
}

static void listen_for_loss(const char *unused)
{
	(void)unused;
	REQUIRE(!omh_release_subscribe(count_losses, NULL));
}

static void sees_calls(const char *unused)
{
	char *pages = map(3 * PAGE);
	uintptr_t address = before_release(pages);

	(void)unused;
	REQUIRE(!madvise(pages, PAGE, MADV_DONTNEED));
	after_release("madvise", address);
	address = before_release(pages + 2 * PAGE);
	REQUIRE(mremap(pages, 3 * PAGE, 2 * PAGE, 0) == pages);
	after_release("mremap", address);
	address = before_release(pages + PAGE);
	REQUIRE(!munmap(pages, 2 * PAGE));
	after_release("munmap", address);
}

static void sees_free(const char *unused)
{
	char *block = malloc(BIG);
	uintptr_t address = before_release(block + BIG / 2);

	(void)unused;
	free(block);
	after_release("free", address);
}

/* A sanitizer's free hook is not called for this one, and is called for free(NULL). */
static void sees_realloc(const char *unused)
{
	char *block = malloc(BIG), *volatile none = NULL;
	uintptr_t address = before_release(block + BIG / 2);

	(void)unused;
	free(none);
	REQUIRE((block = realloc(block, 2 * BIG)));
	after_release("realloc", address);
	free(block);
}

/* glibc's malloc moves the break down. */
static void sees_trim(const char *unused)
{
	char *blocks[64], *top;
	uintptr_t address;

	(void)unused;
	for (size_t i = 0; i < COUNT(blocks); i++)
		REQUIRE((blocks[i] = malloc(100000)));
	top = blocks[COUNT(blocks) - 1] + 50000;
	/* Room for what a neighbour allocates, which would otherwise pin the top. */
	for (size_t i = 0; i < 8; i++)
		free(blocks[i]);
	address = before_release(top);
	for (size_t i = 8; i < COUNT(blocks); i++)
		free(blocks[i]);
	REQUIRE((uintptr_t)sbrk(0) < address);
	after_release("heap trim", address);
}

static bool is_resident(uintptr_t address)
{
	unsigned char state;

	return !mincore((void *)(address & -PAGE), PAGE, &state) && state & 1;
}

/* Frees blocks and calls the allocator's function, if any. No page that went may be cached. */
static void sees_purge(const char *function)
{
	static char *blocks[128];
	const size_t size = 256 << 10;
	size_t gone = 0;

	for (size_t i = 0; i < COUNT(blocks); i++) {
		REQUIRE((blocks[i] = malloc(size)));
		memset(blocks[i], 1, size);
	}
	for (size_t i = 0; i < COUNT(blocks); i++)
		REQUIRE(remember(cache, (uintptr_t)blocks[i] + size / 2));
	for (size_t i = 0; i < COUNT(blocks); i++)
		free(blocks[i]);
	if (*function)
		((void (*)(bool))find(function))(true);
	for (size_t i = 0; i < COUNT(blocks); i++) {
		uintptr_t address = (uintptr_t)blocks[i] + size / 2;

		REQUIRE(is_resident(address) || !is_cached(cache, address));
		gone += !is_resident(address);
	}
	printf("the pages of %zu of %zu blocks went\n", gone, COUNT(blocks));
	REQUIRE(gone);
}

/* A function of the last library that is called as munmap is. */
static void sees_unmap_by(const char *function)
{
	char *page = map(PAGE);
	uintptr_t address = before_release(page);

	REQUIRE(!((int (*)(void *, size_t))find(function))(page, PAGE));
	after_release(function, address);
}

/* Shows that its code was left as it was. */
static void misses_unmap_by(const char *function)
{
	char *page = map(PAGE);
	uintptr_t address = before_release(page);

	REQUIRE(!((int (*)(void *, size_t))find(function))(page, PAGE) &&
		is_cached(cache, address));
}

static void *frames[64];
static int frame_count;

static void record_frames(void *addr, size_t length, unsigned flags, void *arg)
{
	(void)addr, (void)length, (void)flags, (void)arg;
#ifdef __GLIBC__
	frame_count = backtrace(frames, COUNT(frames));
#endif
}

/* From a subscriber, through the patch in that function, to the caller of this one. */
__attribute__((noinline)) static void unwinds_through(const char *function)
{
	const uintptr_t start = (uintptr_t)find(function);
	bool has_function = false, has_caller = false;

	record_frames(NULL, 0, 0, NULL); /* which loads the unwinder */
	REQUIRE(!omh_release_subscribe(record_frames, NULL));
	sees_unmap_by(function);
	for (int i = 0; i < frame_count; i++) {
		has_function |= (uintptr_t)frames[i] - start < 64;
		has_caller |= frames[i] == __builtin_return_address(0);
	}
	REQUIRE(has_function && has_caller && !omh_release_unsubscribe(record_frames, NULL));
}

/* The story goes on in the child. */
static void go_to_child(const char *unused)
{
	const pid_t child = fork();
	int status;

	(void)unused;
	if (!child)
		return;
	REQUIRE(waitpid(child, &status, 0) == child);
	_exit(status != 0);
}

static void *use_stack(void *unused)
{
	REQUIRE(!munmap(map(PAGE), PAGE));
	return unused;
}

/* An exiting thread runs the hooks after its destructors. */
static void run_threads(const char *unused)
{
	pthread_t thread;

	(void)unused;
	for (int i = 0; i < 20; i++)
		REQUIRE(!pthread_create(&thread, NULL, use_stack, NULL) &&
			!pthread_join(thread, NULL));
}

static void hold(const char *unused)
{
	(void)unused;
	held = (uintptr_t)map(PAGE);
	REQUIRE(remember(cache, held));
}

static void dropped(const char *unused)
{
	(void)unused;
	REQUIRE(!is_cached(cache, held));
}

static void kept(const char *unused)
{
	(void)unused;
	REQUIRE(is_cached(cache, held));
}

static void keeps_nothing(const char *unused)
{
	(void)unused;
	REQUIRE(!remember(cache, (uintptr_t)map(PAGE)));
}

static void declines(const char *reason)
{
	struct omh_component_info info = { .size = sizeof(info) };
	size_t i = 0;

	keeps_nothing(NULL);
	REQUIRE(!(omh_support() & OMH_SUPPORT_RELEASE));
	do
		REQUIRE(!omh_component_read(i++, &info));
	while (strcmp(info.name, "patcher") != 0);
	REQUIRE(!info.active && strstr(info.reason, reason));
}

static struct omh_totals read_level(void)
{
	struct omh_totals totals = { .size = sizeof(totals) };

	remember(cache, (uintptr_t)map(PAGE));
	REQUIRE(!omh_read_totals(&totals));
	printf("%s: %s\n", totals.level_name, totals.level_cause);
	return totals;
}

static void is_clear(const char *unused)
{
	(void)unused;
	REQUIRE(read_level().level == OMH_LEVEL_CLEAR && remember(cache, (uintptr_t)map(PAGE)));
}

static void is_blind(const char *cause)
{
	const struct omh_totals totals = read_level();

	REQUIRE(totals.level != OMH_LEVEL_CLEAR && strstr(totals.level_cause, cause));
}

static void lost(const char *reason)
{
	declines(reason);
	REQUIRE(losses == 1);
}

static void load(const char *path)
{
	library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
	if (!library)
		fprintf(stderr, "%s\n", dlerror());
	REQUIRE(library);
}

static void unload(const char *unused)
{
	(void)unused;
	REQUIRE(!dlclose(library));
}

static void load_apart(const char *path)
{
#ifdef LM_ID_NEWLM
	library = dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
#else
	library = NULL;
#endif
	REQUIRE(library);
}

static void call(const char *function)
{
	((void (*)(void))find(function))();
}

/* One of the benchmark's modules, over the library that was loaded last. */
static void start_neighbour(const char *module)
{
	static const struct omh_registrar registrar = { .size = sizeof(registrar),
							.reg = count_reg,
							.dereg = ignore_dereg,
							.context = &neighbour_registrations };
	void *handle = dlopen(module, RTLD_LAZY);

	REQUIRE(handle && (neighbour = dlsym(handle, "contender")));
	puts(neighbour->open(&(struct contender_options){ &registrar, SIZE_MAX, SIZE_MAX, true }));
}

static void forget_neighbour(const char *unused)
{
	(void)unused;
	neighbour = NULL;
}

/* The last library is another copy of this one. */
static void copy_declines(const char *unused)
{
	(void)unused;
	REQUIRE(find("omh_init") != (void *)omh_init && !((int (*)(void))find("omh_init"))());
	REQUIRE(!(((unsigned (*)(void))find("omh_support"))() & OMH_SUPPORT_RELEASE));
}

/* Fails a system call of this process when its third argument has all of these bits. */
static void deny(const char *what)
{
	bool is_barrier = !strcmp(what, "membarrier");
	unsigned bits = is_barrier ? 0 : !strcmp(what, "exec") ? PROT_EXEC : PROT_EXEC | PROT_WRITE;
	unsigned number = is_barrier ? MEMBARRIER_X86_64 : SYS_mprotect;

	REQUIRE(deny_call((struct denial){ number, EPERM, 2, bits, bits }));
}

static void pause_for(const char *seconds)
{
	sleep((unsigned)strtoul(seconds, NULL, 10));
}

static const struct {
	const char *name;
	void (*run)(const char *argument);
} steps[] = {
	{ "init", init },
	{ "finalize", finalize },
	{ "listen", listen_for_loss },
	{ "calls", sees_calls },
	{ "free", sees_free },
	{ "realloc", sees_realloc },
	{ "trim", sees_trim },
	{ "purge", sees_purge },
	{ "unmap-by", sees_unmap_by },
	{ "unseen-by", misses_unmap_by },
	{ "unwinds", unwinds_through },
	{ "fork", go_to_child },
	{ "clear", is_clear },
	{ "blind", is_blind },
	{ "threads", run_threads },
	{ "hold", hold },
	{ "kept", kept },
	{ "dropped", dropped },
	{ "keeps-nothing", keeps_nothing },
	{ "declines", declines },
	{ "lost", lost },
	{ "load", load },
	{ "unload", unload },
	{ "load-apart", load_apart },
	{ "call", call },
	{ "neighbour", start_neighbour },
	{ "alone", forget_neighbour },
	{ "copy-declines", copy_declines },
	{ "deny", deny },
	{ "sleep", pause_for },
};

/* Each argument is STEP or STEP=ARGUMENT. */
int main(int argc, char **argv)
{
	alarm(TIME_LIMIT);
	setvbuf(stdout, NULL, _IONBF, 0);
	for (int i = 1; i < argc; i++) {
		char *argument = argv[i], *name = strsep(&argument, "=");
		size_t step = 0;

		while (strcmp(steps[step].name, name) != 0)
			REQUIRE(++step < COUNT(steps));
		steps[step].run(argument ? argument : "");
	}
	/* Some neighbours complain at exit of a cache that is left open. */
	_exit(0);
}

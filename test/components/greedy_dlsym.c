/* Loaded behind ours: a dlsym that allocates and maps, and a constructor that runs before ours. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "expect.h"

static char *kept;

static void map_and_unmap(void)
{
	char *pages = mmap(NULL, 8192, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	EXPECT(pages != MAP_FAILED && !madvise(pages, 8192, MADV_DONTNEED));
	EXPECT(munmap(pages + 1, 1) == -1 && errno == EINVAL);
	EXPECT(posix_madvise(pages + 1, 1, POSIX_MADV_NORMAL) == EINVAL);
	EXPECT(!munmap(pages, 8192) && syscall(SYS_getpid) == getpid());
	EXPECT(!brk(sbrk(0)));
}

void *dlsym(void *handle, const char *name)
{
	void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
	char *zeroes = calloc(10, 10);
	void *aligned;

	EXPECT(zeroes && !zeroes[99] && !posix_memalign(&aligned, 64, 10));
	EXPECT((size_t)aligned % 64 == 0);
	free(zeroes);
	free(aligned);
	if (!kept)
		kept = realloc(strdup("kept"), 20);
	map_and_unmap();
	/* From here, what comes next is libc. */
	return real(handle, name);
}

__attribute__((constructor)) static void before_ours(void)
{
	map_and_unmap();
}

__attribute__((destructor)) static void outgrow_the_early_block(void)
{
	kept = realloc(kept, 100000);
	EXPECT(!strcmp(kept, "kept"));
	free(kept);
	puts("dlsym allocated");
}

/* A model of a hook library that overwrites munmap's entry, in ways that real ones do and worse. */
#include <dlfcn.h>
#include <string.h>

#include "harness.h"
#include "raw.h"

#define ALL (PROT_READ | PROT_WRITE | PROT_EXEC)
#define TEXT (PROT_READ | PROT_EXEC)

#ifdef __x86_64__
struct __attribute__((packed)) patch {
	uint16_t move;
	void *target;
	uint8_t jump[3];
};

static struct patch jump_to(void *target)
{
	return (struct patch){ 0xbb49, target, { 0x41, 0xff, 0xe3 } };
}

uint8_t unmapping_code[] = { 0xb8, SYS_munmap, 0, 0, 0, 0x0f, 0x05, 0xc3 };
static const uint8_t jump_to_self[] = { 0xeb, 0xfe };
#else
struct patch {
	uint32_t words[4];
};

static struct patch jump_to(void *target)
{
	struct patch patch = { { 0xd280000f, 0xf2a0000f, 0xf2c0000f, 0xd61f01e0 } };

	for (int i = 0; i < 3; i++)
		patch.words[i] |= ((uintptr_t)target >> 16 * i & 0xffff) << 5;
	return patch;
}

uint32_t unmapping_code[] = { 0xd2800008 | SYS_munmap << 5, 0xd4000001, 0xd65f03c0 };
static const uint32_t jump_to_self[] = { 0x14000000 };
#endif

/* Linked into the executable segment, and no system call for all that. */
const uint32_t constants[] = { 0, 0x050f, 0xd4000001 };

static struct patch original;

static char *entry(void)
{
	return dlsym(dlopen("libc.so.6", RTLD_LAZY), "munmap");
}

static void protect(int rights, bool announced)
{
	uintptr_t start = (uintptr_t)entry() & -PAGE;
	size_t length = (uintptr_t)entry() + sizeof(original) - start;

	REQUIRE(!(announced ? mprotect((void *)start, length, rights)
			    : raw(SYS_mprotect, (long)start, (long)length, rights)));
}

static void overwrite(const void *code, size_t length, bool announced)
{
	protect(ALL, announced);
	memcpy(entry(), code, length);
	__builtin___clear_cache(entry(), entry() + length);
	protect(TEXT, announced);
}

static int own_munmap(void *start, size_t length)
{
	return (int)raw(SYS_munmap, (long)start, (long)length, 0);
}

static void take(void *target, bool announced)
{
	struct patch patch = jump_to(target);

	memcpy(&original, entry(), sizeof(original));
	overwrite(&patch, sizeof(patch), announced);
}

void take_over(void)
{
	take((void *)own_munmap, true);
}

void give_back(void)
{
	overwrite(&original, sizeof(original), true);
}

void take_unannounced(void)
{
	take((void *)own_munmap, false);
}

/* The first step of a patch that is safe for running threads. */
void hold_entry(void)
{
	overwrite(jump_to_self, sizeof(jump_to_self), true);
}

static void *generate_munmap(void)
{
	char *page = map(PAGE);

	memcpy(page, unmapping_code, sizeof(unmapping_code));
	__builtin___clear_cache(page, page + PAGE);
	REQUIRE(!mprotect(page, PAGE, TEXT));
	return page;
}

void take_to_generated_code(void)
{
	take(generate_munmap(), true);
}

void replace_in_place(void)
{
	overwrite(unmapping_code, sizeof(unmapping_code), true);
}

void leave_writable(void)
{
	protect(ALL, true);
}

void close_again(void)
{
	protect(TEXT, true);
}

/* Its jump looks harmless, and only a trial shows that the call is made elsewhere. */
static int (*elsewhere)(void *start, size_t length);

static int forward_munmap(void *start, size_t length)
{
	return elsewhere(start, length);
}

void take_and_forward(void)
{
	elsewhere = (int (*)(void *, size_t))generate_munmap();
	take((void *)forward_munmap, true);
}

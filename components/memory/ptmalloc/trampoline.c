/*
 * A trampoline is a copy of a function's first instructions, up to the one that loads the address
 * of the hook variable. The copy loads the address of a null pointer instead and jumps back. libc's
 * own code is only read. x86-64 alone.
 */
#include "trampoline.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "components/memory/common/own.h"

#define TRAMPOLINE_SIZE 128
#define MAX_PROLOGUE 24 /* instructions */
#define EXIT_SIZE 24
#define PAGE 4096

/* The instructions that may come first. Each runs anywhere, and is known by three bytes. */
static size_t movable_length(const uint8_t *code)
{
	static const struct {
		uint8_t length, bytes[3], mask[3];
	} known[] = {
		{ 4, { 0xf3, 0x0f, 0x1e }, { 0xff, 0xff, 0xff } }, /* endbr64 */
		{ 1, { 0x50 }, { 0xf8 } },			   /* push */
		{ 2, { 0x41, 0x50 }, { 0xff, 0xf8 } },		   /* push %r8 and up */
		{ 3, { 0x48, 0x89, 0xc0 }, { 0xfa, 0xff, 0xc0 } }, /* mov register, register */
		{ 4, { 0x48, 0x83, 0xec }, { 0xff, 0xff, 0xff } }, /* sub $n, %rsp */
		{ 4, { 0x48, 0x8b, 0x14 }, { 0xff, 0xff, 0xff } }, /* mov (%rsp), %rdx */
	};

	for (size_t i = 0; i < sizeof(known) / sizeof(*known); i++) {
		size_t same = 0;

		while (same < 3 && (code[same] & known[i].mask[same]) == known[i].bytes[same])
			same++;
		/* An index byte that names no base register would be followed by more. */
		if (same == 3 && (known[i].bytes[2] != 0x14 || code[3] == 0x24))
			return known[i].length;
	}
	return 0;
}

static const uint8_t *target_of(const uint8_t *instruction_end)
{
	int32_t offset;

	memcpy(&offset, instruction_end - sizeof(offset), sizeof(offset));
	return instruction_end + offset;
}

/* mov offset(%rip), register */
static bool loads_address(const uint8_t *code, const void *variable)
{
	return (code[0] & 0xfb) == 0x48 && code[1] == 0x8b && (code[2] & 0xc7) == 0x05 &&
	       !memcmp(target_of(code + 7), &variable, sizeof(variable));
}

static void write_exit(uint8_t *trampoline, const uint8_t *load)
{
	static void *const no_hook;
	const void *const address = &no_hook, *const back = load + 7;

	/* movabs $address, the same register; jmp *back(%rip) */
	trampoline[0] = load[0] & 4 ? 0x49 : 0x48;
	trampoline[1] = (uint8_t)(0xb8 | (load[2] >> 3 & 7));
	memcpy(trampoline + 2, &address, 8);
	memcpy(trampoline + 10, (const uint8_t[]){ 0xff, 0x25, 0, 0, 0, 0 }, 6);
	memcpy(trampoline + 16, &back, 8);
}

static bool write_trampoline(uint8_t *trampoline, const uint8_t *code, const void *variable)
{
	_Static_assert(MAX_PROLOGUE * 4 + EXIT_SIZE <= TRAMPOLINE_SIZE,
		       "the longest trampoline must fit");

	for (int i = 0; i < MAX_PROLOGUE; i++) {
		const size_t length = movable_length(code);

		if (length) {
			trampoline = mempcpy(trampoline, code, length);
			code += length;
		} else if (code[0] == 0xe9) { /* jmp */
			code = target_of(code + 5);
		} else if (loads_address(code, variable)) {
			write_exit(trampoline, code);
			return true;
		} else {
			break;
		}
	}
	return false;
}

bool omh_trampolines_make(size_t count, void *const entries[], void *const variables[],
			  void *trampolines[])
{
#ifdef __x86_64__
	bool made = true;
#else
	bool made = false;
#endif
	uint8_t *page =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return false;
	for (size_t i = 0; made && i < count; i++) {
		trampolines[i] = page + i * TRAMPOLINE_SIZE;
		made = write_trampoline(trampolines[i], entries[i], variables[i]);
	}
	((uint64_t *)page)[OMH_OWN_CODE_INDEX] = OMH_OWN_CODE;
	if (made && !mprotect(page, PAGE, PROT_READ | PROT_EXEC))
		return true;
	munmap(page, PAGE);
	return false;
}

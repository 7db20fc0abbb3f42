/* The trap flag stops the thread after each instruction, and a handler applies CET's two rules. */
#include "cet.h"

#ifdef __x86_64__
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <x86intrin.h>

#define TRAP_FLAG 0x100
#define NOTRACK 0x3e
#define MAX_DEPTH 256

static const uint8_t *previous, *shadow[MAX_DEPTH];
static volatile size_t depth, returns;
static const char *volatile breach;

/* Debian's libc is not built for CET, so only branches into this library are judged. */
static bool is_ours(const void *code)
{
	Dl_info object;

	return dladdr(code, &object) && strstr(object.dli_fname, "libopal_memhooks");
}

static void judge(const uint8_t *code, const uint8_t *next, const uint8_t *const *stack)
{
	bool is_tracked = true;

	/* Prefixes: notrack, bnd or rep, and REX. */
	for (; *code == NOTRACK || (*code & 0xfe) == 0xf2 || (*code & 0xf0) == 0x40; code++)
		is_tracked &= *code != NOTRACK;
	const unsigned kind = *code == 0xff ? code[1] >> 3 & 7 : 0;
	const bool calls_indirectly = kind == 2, jumps_indirectly = kind == 4;

	if ((*code == 0xe8 || calls_indirectly) && depth < MAX_DEPTH)
		shadow[depth++] = *stack;
	if (*code == 0xc3 && (returns++, !depth || shadow[--depth] != next))
		breach = "a return does not match the shadow stack";
	if ((calls_indirectly || jumps_indirectly) && is_tracked && is_ours(next) &&
	    memcmp(next, "\xf3\x0f\x1e\xfa", 4) != 0)
		breach = "an indirect branch does not land on endbr64";
}

static void on_step(int number, siginfo_t *info, void *context)
{
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const uint8_t *next = (const uint8_t *)registers[REG_RIP];

	(void)number, (void)info;
	/* The instruction after a syscall runs with no trap before it. */
	if (previous && !memcmp(previous, "\x0f\x05", 2) && next != previous + 2)
		previous += 2;
	if (previous)
		judge(previous, next, (const uint8_t *const *)registers[REG_RSP]);
	previous = next;
}

const char *cet_run(void (*function)(void))
{
	const struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };

	previous = NULL;
	depth = returns = 0;
	sigaction(SIGTRAP, &action, NULL);
	__writeeflags(__readeflags() | TRAP_FLAG);
	__asm__ volatile("nop; nop" ::: "memory"); /* the first trap is one instruction late */
	function();
	__writeeflags(__readeflags() & ~(uint64_t)TRAP_FLAG);
	return returns ? breach : "the trap flag has no effect here";
}
#else
const char *cet_run(void (*function)(void))
{
	(void)function;
	return "CET is for x86-64";
}
#endif

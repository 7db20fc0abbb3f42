/* What the patcher makes of x86-64 functions, each with one pair of bytes 0f 05. */
#include <string.h>

#include "components/memory/patcher/code.h"
#include "harness.h"

#define CODE(bytes) bytes, sizeof(bytes) - 1
#define MUNMAP "\xb8\x0b\0\0\0"
#define SYSCALL "\x0f\x05"
#define NOPS "\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90"
#define ANY OMH_ANY_NUMBER
#define NOWHERE (-1)

static const struct row {
	const char *name, *code;
	size_t length;
	int found;
	long at, number;
	size_t offset; /* in its cache line */
} rows[] = {
	{ "the usual site", CODE(MUNMAP SYSCALL "\xc3"), 1, 0, 11, 0 },
	{ "moves in between", CODE("\xb9\x0b\0\0\0\x41\x83\xca\x40\x89\xc8" SYSCALL), 1, 0, 11, 0 },
	{ "syscall()", CODE("\x48\x89\xf8\x4c\x8b\x4c\x24\x08" SYSCALL), 1, 3, ANY, 0 },
	{ "another call with 11 for an argument", CODE("\xbe\x0b\0\0\0\xb8\x3e\0\0\0" SYSCALL), 1,
	  5, 62, 0 },
	{ "a number that is changed", CODE(MUNMAP "\xff\xc0" SYSCALL), 1, 0, ANY, 0 },
	{ "a number that is half replaced", CODE("\xb8\x27\0\0\0\x66\xb8\x0b\0" SYSCALL), 1, 0, ANY,
	  0 },
	{ "bytes inside an immediate", CODE("\x48\xb8" MUNMAP SYSCALL "\0\xc3"), 0, 0, 0, 0 },
	{ "a site inside an immediate", CODE("\x48\xb9\0\0\0" MUNMAP SYSCALL), 1, NOWHERE, ANY, 0 },
	{ "a branch past the site", CODE("\x74\x05" MUNMAP SYSCALL), 1, NOWHERE, ANY, 0 },
	{ "a branch back to the call", CODE(MUNMAP SYSCALL "\x75\xfc"), 1, NOWHERE, ANY, 0 },
	{ "a branch into an instruction", CODE("\x74\x04" MUNMAP SYSCALL), -1, 0, 0, 0 },
	{ "a call in between", CODE(MUNMAP "\xff\xd1" SYSCALL), 1, NOWHERE, ANY, 0 },
	{ "an address from rip", CODE(MUNMAP "\x48\x8d\x3d\0\0\0\0" SYSCALL), 1, NOWHERE, 11, 0 },
	{ "too much in between", CODE(MUNMAP NOPS NOPS NOPS SYSCALL), 1, NOWHERE, ANY, 0 },
	{ "a site that is redirected", CODE("\xe9\0\0\0\x70" SYSCALL), 0, 0, 0, 0 },
	{ "an unknown instruction", CODE(MUNMAP SYSCALL "\x06"), -1, 0, 0, 0 },
	{ "an instruction cut short", CODE(MUNMAP SYSCALL "\xb8\0"), -1, 0, 0, 0 },
	{ "a seven-byte move", CODE("\x48\xc7\xc0\x0b\0\0\0" SYSCALL), 1, 0, 11, 0 },
	{ "the same, across two lines", CODE("\x48\xc7\xc0\x0b\0\0\0" SYSCALL), 1, NOWHERE, 11,
	  58 },
	{ "one byte in its line", CODE(MUNMAP SYSCALL), 1, 0, 11, 63 },
	{ "the same, and not next to the call", CODE(MUNMAP "\x31\xff" SYSCALL), 1, NOWHERE, 11,
	  63 },
};

/* A function, and what follows it up to the next boundary. */
static const struct padded {
	const char *name, *code;
	size_t length;
	const char *padding;
	bool has_landing;
} padded[] = {
	{ "long nops", CODE(MUNMAP SYSCALL "\xc3"), "\x66\x0f\x1f\x44\0\0\x66\x90", true },
	{ "int3", CODE(MUNMAP SYSCALL "\xc3"), "\xcc\xcc\xcc\xcc\xcc\xcc\xcc\xcc", true },
	{ "code", CODE(MUNMAP SYSCALL "\xc3"), "\x90\x90\x90\x90\x90\x90\x90\xc3", false },
	{ "padding that is run through", CODE(MUNMAP SYSCALL "\x90"), NOPS, false },
	{ "a last byte that only looks like ret", CODE(MUNMAP SYSCALL "\x89\xc3"), NOPS, false },
	{ "too little padding", CODE(MUNMAP SYSCALL "\x90\x90\x90\x90\xc3"), NOPS, false },
	{ "a site that is not first", CODE("\x90" MUNMAP SYSCALL "\xc3"), NOPS, false },
	{ "a call that is not hooked", CODE("\xb8\x27\0\0\0" SYSCALL "\xc3"), NOPS, false },
};

#define FUTEX_TO_R8 "\x41\xb8\xca\0\0\0"
#define R8_TO_EAX "\x44\x89\xc0"
#define DATA "\6\6\6\6\6\6\6\6\6\6\6\6\6\6\6\6\6\6\6\6\6\6\6\6\6"

static bool is_munmap(long number)
{
	return number == 11;
}

static bool is_harmless(struct omh_span code, const uint8_t *call)
{
	return omh_code_is_harmless(code, &(struct omh_side_entries){ 0 }, NULL, call, is_munmap);
}

static bool is_stray(struct omh_span code, const uint8_t *call)
{
	return omh_code_is_stray_call(code, call, is_munmap);
}

/* Each is about the last pair of bytes 0f 05. */
static const struct question {
	const char *name;
	bool (*ask)(struct omh_span code, const uint8_t *call);
	const char *code;
	size_t length;
	bool answer;
} questions[] = {
	{ "a number kept through a loop", is_harmless,
	  CODE(FUTEX_TO_R8 R8_TO_EAX SYSCALL "\x75\xf9"), true },
	{ "one that the loop changes", is_harmless,
	  CODE(FUTEX_TO_R8 R8_TO_EAX SYSCALL "\x41\xff\xc0\x75\xf6"), false },
	{ "one that a branch skips", is_harmless, CODE("\x74\x06" FUTEX_TO_R8 R8_TO_EAX SYSCALL),
	  false },
	{ "either of two", is_harmless, CODE(MUNMAP "\x74\x05\xb8\xca\0\0\0" SYSCALL), false },
	{ "an argument", is_harmless, CODE("\x89\xf8" SYSCALL), false },
	{ "the last call's result", is_harmless, CODE("\xb8\xca\0\0\0" SYSCALL SYSCALL), false },
	{ "a function's result", is_harmless, CODE("\xb8\xca\0\0\0\xff\xd1" SYSCALL), false },
	{ "a write to ah", is_harmless, CODE("\xb8\x0b\1\0\0\xb4\0" SYSCALL), false },
	{ "an instruction that is not followed", is_harmless,
	  CODE("\xb8\xca\0\0\0\x0f\x31" SYSCALL), false },
	{ "padding before a block", is_harmless,
	  CODE(FUTEX_TO_R8 "\xeb\x02\x66\x90" R8_TO_EAX SYSCALL), true },
	{ "a block that nothing leads to", is_harmless,
	  CODE(FUTEX_TO_R8 "\xeb\x02\x31\xff" R8_TO_EAX SYSCALL), false },
	{ "a block that a switch may lead to", is_harmless,
	  CODE(FUTEX_TO_R8 "\x74\x05\x41\x89\xf8\xff\xe1" R8_TO_EAX SYSCALL), false },
	{ "part of an address", omh_code_may_be_call, CODE(NOPS NOPS "\xe8\x06" SYSCALL "\0\x90"),
	  false },
	{ "a call after data", omh_code_may_be_call, CODE(DATA MUNMAP SYSCALL), true },
	{ "a bare call after data", omh_code_may_be_call, CODE(DATA SYSCALL "\xc3"), true },
	{ "a table", is_stray, CODE(DATA SYSCALL DATA), false },
	{ "a table of zeros", is_stray, CODE("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0" SYSCALL), false },
	{ "munmap", is_stray, CODE(DATA MUNMAP SYSCALL), true },
	{ "the same, pushed", is_stray, CODE(DATA "\x6a\x0b\x58" SYSCALL), true },
	{ "the same, by al", is_stray, CODE(DATA "\x31\xc0\xb0\x0b" SYSCALL), true },
	{ "the caller's number", is_stray, CODE(DATA SYSCALL "\xc3"), true },
	{ "a number from far before", is_stray, CODE(DATA NOPS SYSCALL), true },
	{ "munmap, with vzeroupper between", is_stray, CODE(DATA MUNMAP "\xc5\xf8\x77" SYSCALL),
	  true },
	{ "a call that is jumped to", is_stray, CODE(DATA "\xc3" SYSCALL "\x48\x85\xc0"), true },
	{ "getpid", is_stray, CODE(DATA NOPS "\xb8\x27\0\0\0" NOPS SYSCALL "\xc3"), false },
};

static int check_questions(void)
{
	int failures = 0;

	for (const struct question *row = questions; row < questions + COUNT(questions); row++) {
		const struct omh_span code = { (uint8_t *)row->code,
					       (uint8_t *)row->code + row->length };
		const uint8_t *call = code.end - 2;

		while (memcmp(call, SYSCALL, 2) != 0)
			call--;
		if (row->ask(code, call) == row->answer)
			continue;
		printf("FAIL: %s\n", row->name);
		failures++;
	}
	return failures;
}

static int check_landings(void)
{
	static _Alignas(64) uint8_t line[64];
	const struct omh_span text = { line, line + sizeof(line) };
	int failures = 0;

	for (const struct padded *row = padded; row < padded + COUNT(padded); row++) {
		const struct omh_span function = { line, line + row->length };
		struct omh_site site = { 0 };

		memcpy(line, row->code, row->length);
		memcpy(function.end, row->padding, 16 - row->length);
		site.call = omh_code_find_call(function);
		if (omh_code_examine(text, function, &site) == 1 &&
		    site.landing == (row->has_landing ? function.end : NULL))
			continue;
		printf("FAIL: the landing, with %s\n", row->name);
		failures++;
	}
	return failures;
}

int main(void)
{
	static _Alignas(64) uint8_t line[256];
	int failures = check_landings() + check_questions();

	for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
		struct omh_span code = { line + row->offset, line + row->offset + row->length };
		struct omh_site site = { 0 };

		memcpy(code.start, row->code, row->length);
		site.call = omh_code_find_call(code);

		int found = omh_code_examine(code, code, &site);
		long at = site.at ? site.at - code.start : NOWHERE;

		if (found == row->found &&
		    (found < 1 || (at == row->at && site.number == row->number)))
			continue;
		printf("FAIL: %s: found %d, at %ld, number %ld\n", row->name, found, at,
		       site.number);
		failures++;
	}
	return failures > 0;
}

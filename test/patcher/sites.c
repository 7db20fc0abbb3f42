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
	int failures = check_landings();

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

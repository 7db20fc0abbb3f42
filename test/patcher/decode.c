/* Checks the x86-64 decoder against the output of objdump -d -w --insn-width=15, on stdin. */
#include <string.h>

#include "components/memory/patcher/arch/x86_64/decode.h"
#include "harness.h"

static bool has_word(const char *text, const char *const *words)
{
	for (; *words; words++)
		for (const char *at = text; (at = strstr(at, *words)); at++)
			if (at == text || at[-1] == ' ')
				return true;
	return false;
}

static bool agrees(unsigned long address, const uint8_t *bytes, size_t length, char *text)
{
	static const char *const branches[] = { "j", "call", "loop", "xbegin", NULL };
	static const char *const stops[] = { "ret", "hlt", "ud2", "int", "syscall", NULL };
	struct omh_instruction instruction;

	text[strcspn(text, "<#\n")] = '\0';
	if (!omh_decode(bytes, length, &instruction) || instruction.length != length ||
	    instruction.is_rip_relative != !!strstr(text, "%rip") ||
	    instruction.is_transfer != (has_word(text, branches) || has_word(text, stops)) ||
	    instruction.is_branch != (has_word(text, branches) && !strchr(text, '*')))
		return false;
	if (!instruction.is_branch)
		return true;
	text[strlen(text) - 1] = '\0';
	return strtoul(strrchr(text, ' '), NULL, 16) ==
	       address + length + (unsigned long)instruction.immediate;
}

int main(void)
{
	unsigned long count = 0, wrong = 0;
	char line[4096];

	while (fgets(line, sizeof(line), stdin)) {
		char *at, *text;
		unsigned long address = strtoul(line, &at, 16);
		uint8_t bytes[16] = { 0 };
		size_t length = 0;

		if (strncmp(at, ":\t", 2) != 0 || !(text = strchr(at += 2, '\t')))
			continue;
		for (; *at != ' ' && *at != '\t' && length < sizeof(bytes); at++)
			bytes[length++] = (uint8_t)strtoul(at, &at, 16);
		/* objdump joins fwait to the next instruction, and takes padding for code. */
		if (bytes[0] == 0x9b || strstr(text, "(bad)") || strstr(text, ".byte"))
			continue;
		count++;
		if (!agrees(address, bytes, length, text + 1) && wrong++ < 20)
			printf("%s\n", line);
	}
	printf("%lu instructions, %lu wrong\n", count, wrong);
	return wrong || !count;
}

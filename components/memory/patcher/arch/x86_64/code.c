/*
 * A site is the last five-byte instruction before a syscall, or else the last of up to eight bytes.
 * Only that one becomes a jump, of the same length, so no thread can be inside the bytes that
 * change. Its stub repeats it and whatever lies in between.
 *
 * The first instruction of a function is left alone if possible. A uprobe there runs the file's
 * instruction in place of ours, and on leaving puts back the file's first byte alone. So in such a
 * function the syscall itself becomes a short jump, to a full one in the padding after the
 * function.
 */
#include "components/memory/patcher/code.h"

#include <cpuid.h>
#include <emmintrin.h>
#include <string.h>

#include "components/memory/patcher/state.h"
#include "decode.h"

#define JUMP 0xe9
#define JUMP_SIZE 5
#define LONGEST_SITE 8
#define IDLE_PREFIX 0x2e
#define SHORT_JUMP 0xeb
#define MOVE_TO_EAX 0xb8
#define BREAKPOINT 0xcc
#define CALL_SIZE 2
#define FUNCTION_ALIGNMENT 16
#define SMALLEST_PAGE 4096
#define MOST_MOVED 40
#define LINE 64

const size_t omh_code_reach = INT32_MAX;
bool omh_code_has_xsave; /* for entry.S */

void omh_code_open(void)
{
	unsigned a, b, c, d;

	/* A thread may be reading it, and the question is slow in a virtual machine. */
	if (omh_code_has_xsave)
		return;
	__cpuid(1, a, b, c, d);
	omh_code_has_xsave = c & bit_OSXSAVE;
}

int omh_code_protection(const struct omh_object *object)
{
	(void)object;
	return 0;
}

/* A bit for each of 16 places. */
static unsigned find_in_16(const uint8_t *at)
{
	__m128i first = _mm_cmpeq_epi8(_mm_loadu_si128((const void *)at), _mm_set1_epi8(0x0f));
	__m128i second =
		_mm_cmpeq_epi8(_mm_loadu_si128((const void *)(at + 1)), _mm_set1_epi8(0x05));

	return (unsigned)_mm_movemask_epi8(_mm_and_si128(first, second));
}

uint8_t *omh_code_find_call(struct omh_span text)
{
	uint8_t *at = text.start;

	for (; text.end - at > 32; at += 32) {
		unsigned found = find_in_16(at) | find_in_16(at + 16) << 16;

		if (found)
			return at + __builtin_ctz(found);
		/* The processor's own prefetching stops at each page. */
		__builtin_prefetch((const void *)((uintptr_t)at + 2048));
	}
	for (; text.end - at >= CALL_SIZE; at++)
		if (at[0] == 0x0f && at[1] == 0x05)
			return at;
	return NULL;
}

bool omh_code_may_be_hooked(struct omh_span text, const uint8_t *call)
{
	for (ptrdiff_t back = JUMP_SIZE; back <= MOST_MOVED && back <= call - text.start; back++) {
		int32_t number;

		if ((call[-back] & ~7) != MOVE_TO_EAX)
			continue;
		memcpy(&number, call - back + 1, sizeof(number));
		if (omh_patcher_hooks(number))
			return true;
	}
	return false;
}

/* Follows constants through the registers. An instruction that is not listed forgets them all. */
static void track(const struct omh_instruction *instruction, long values[16])
{
	long unused = OMH_ANY_NUMBER, *reg = &values[instruction->reg];
	long *rm = instruction->is_direct ? &values[instruction->rm] : &unused;

	switch (instruction->opcode) {
	case MOVE_TO_EAX ... MOVE_TO_EAX + 7:
		values[instruction->rm] = (int32_t)instruction->immediate;
		break;
	case 0xc7: /* mov $immediate, rm */
		*rm = (int32_t)instruction->immediate;
		break;
	case 0x89: /* mov */
		*rm = *reg;
		break;
	case 0x8b: /* mov */
	case 0x63: /* movslq */
		*reg = *rm;
		break;
	case 0x31: /* xor */
		*rm = rm == reg ? 0 : OMH_ANY_NUMBER;
		break;
	case 0x01: /* add, or, and, sub */
	case 0x09:
	case 0x21:
	case 0x29:
	case 0x81: /* the same, and shifts, with an immediate */
	case 0x83:
	case 0xc1:
		*rm = OMH_ANY_NUMBER;
		break;
	case 0x8d: /* lea */
		*reg = OMH_ANY_NUMBER;
		break;
	default:
		for (size_t i = 0; i < 16; i++)
			values[i] = OMH_ANY_NUMBER;
	}
}

static uint8_t *branch_target(const uint8_t *end, int64_t distance)
{
	return (uint8_t *)((uintptr_t)end + (uintptr_t)distance);
}

/* Finds where the straight run of code begins that is the only way to the call. As examine. */
static int find_run(struct omh_span text, struct omh_span function, struct omh_site *site,
		    uint8_t **run)
{
	const uint8_t *const call = site->call;
	struct omh_instruction instruction;
	uint8_t *joined = function.start, *resumed = function.start;
	bool is_call = false, is_dead = false;

	for (uint8_t *at = function.start; at < function.end; at += instruction.length) {
		if (!omh_decode(at, (size_t)(function.end - at), &instruction))
			return -1;

		uint8_t *end = at + instruction.length;
		uint8_t *target = branch_target(end, instruction.immediate);

		if (instruction.opcode == 0x0f05 && end == call + CALL_SIZE)
			is_call = true;
		if (instruction.opcode == BREAKPOINT && at < call)
			site->follows_breakpoint = true;
		if (instruction.is_branch && target > joined && target <= call)
			joined = target;
		if (instruction.is_transfer && end <= call) {
			resumed = end;
			is_dead = instruction.opcode == JUMP && !omh_span_has(text, target);
		}
	}
	*run = joined > resumed ? joined : resumed;
	return is_call && !(is_dead && joined < resumed);
}

/* With one byte in a cache line, the only safe patch is for a fixed call: see redirect. */
static bool can_redirect(const struct omh_site *site)
{
	return site->call - site->at <= MOST_MOVED &&
	       ((uintptr_t)site->at % LINE != LINE - 1 ||
		(*site->at == MOVE_TO_EAX && site->call == site->at + JUMP_SIZE &&
		 omh_patcher_hooks(site->number)));
}

/* Whether no thread can run on past its end. */
static bool ends_in_return(struct omh_span function)
{
	struct omh_instruction instruction = { .opcode = OMH_OPCODE_OTHER };

	for (uint8_t *at = function.start; at < function.end; at += instruction.length)
		if (!omh_decode(at, (size_t)(function.end - at), &instruction))
			return false;
	return instruction.opcode == 0xc3;
}

/* Assemblers fill with nop, in its long forms after any number of prefixes, and linkers with int3.
 */
static bool is_filler(struct omh_span code)
{
	struct omh_instruction instruction;

	for (uint8_t *at = code.start; at < code.end; at += instruction.length) {
		while (at < code.end - 1 && (*at == 0x66 || *at == 0x2e))
			at++;
		if (!omh_decode(at, (size_t)(code.end - at), &instruction) ||
		    (*at != 0x90 && *at != BREAKPOINT && instruction.opcode != 0x0f1f))
			return false;
	}
	return true;
}

/* Padding is what fills the room between a function that ends in ret and the next boundary. */
static uint8_t *find_landing(struct omh_span text, struct omh_span function, const uint8_t *call)
{
	const struct omh_span padding = { function.end, function.end + -(uintptr_t)function.end %
									       FUNCTION_ALIGNMENT };

	/* In one page, since a program can discard the patches of any one. */
	if (padding.end - padding.start < JUMP_SIZE || padding.end > text.end ||
	    padding.start - (call + CALL_SIZE) > INT8_MAX || (uintptr_t)call % LINE == LINE - 1 ||
	    (uintptr_t)call / SMALLEST_PAGE != (uintptr_t)padding.start / SMALLEST_PAGE)
		return NULL;
	return ends_in_return(function) && is_filler(padding) ? padding.start : NULL;
}

int omh_code_examine(struct omh_span text, struct omh_span function, struct omh_site *site)
{
	struct omh_instruction instruction = { .opcode = OMH_OPCODE_OTHER };
	long values[16];
	uint8_t *at, *longer = NULL;
	size_t longer_length = 0;
	int found = find_run(text, function, site, &at);

	if (found <= 0)
		return found;
	track(&instruction, values);
	site->at = site->landing = NULL;
	for (; at < site->call; at += instruction.length) {
		if (!omh_decode(at, (size_t)(site->call - at), &instruction) ||
		    instruction.is_transfer)
			return -1;
		track(&instruction, values);
		if (instruction.is_rip_relative)
			site->at = longer = NULL;
		else if (instruction.length == JUMP_SIZE)
			site->at = at;
		else if (instruction.length > JUMP_SIZE && instruction.length <= LONGEST_SITE &&
			 (uintptr_t)at % LINE + instruction.length <= LINE)
			longer = at, longer_length = instruction.length;
	}
	site->length = JUMP_SIZE;
	site->number = values[0];
	/* A call that is not hooked is sent back to its syscall, so only a hooked one can go. */
	if (site->at == function.start && omh_patcher_hooks(site->number))
		site->landing = find_landing(text, function, site->call);
	if (site->landing)
		site->at = site->call;
	else if (site->at && !can_redirect(site))
		site->at = NULL;
	if (!site->at && longer && site->call - longer <= MOST_MOVED)
		site->at = longer, site->length = longer_length;
	return 1;
}

uint8_t *omh_code_jump_target(struct omh_span code)
{
	struct omh_instruction first, second;
	uint8_t *at = code.start;

	if (code.end - at >= 4 && !memcmp(at, "\xf3\x0f\x1e\xfa", 4)) /* endbr64 */
		at += 4;
	if (!omh_decode(at, (size_t)(code.end - at), &first))
		return NULL;
	at += first.length;
	if (first.opcode == JUMP || first.opcode == SHORT_JUMP)
		return branch_target(at, first.immediate);
	/* movabs $target, %register; jmp *%register */
	if ((first.opcode & ~7u) == MOVE_TO_EAX && first.length == 10 &&
	    omh_decode(at, (size_t)(code.end - at), &second) && second.opcode == 0xff &&
	    second.reg == 4 && second.is_direct && second.rm == first.rm)
		return (uint8_t *)first.immediate;
	return NULL;
}

size_t omh_code_breakpoint(const uint8_t *at)
{
	return *at == BREAKPOINT;
}

void omh_code_write_stub(uint8_t stub[OMH_STUB_SIZE], const struct omh_site *site)
{
	/* syscall overwrites both registers. */
	struct __attribute__((packed)) {
		uint8_t move_to_rcx[2];
		const uint8_t *resume;
		uint8_t move_to_r11[2];
		void (*entry)(void);
		uint8_t jump_to_r11[3];
	} tail = { { 0x48, 0xb9 },
		   site->call + CALL_SIZE,
		   { 0x49, 0xbb },
		   omh_patcher.entry,
		   { 0x41, 0xff, 0xe3 } };
	size_t moved = (size_t)(site->call - site->at);

	_Static_assert(MOST_MOVED + sizeof(tail) <= OMH_STUB_SIZE, "a stub fits");
	memcpy(stub, site->at, moved);
	memcpy(stub + moved, &tail, sizeof(tail));
}

/* One store, of bytes that lie in one cache line. */
static void store(uint8_t *at, const uint8_t *bytes, size_t length)
{
	size_t offset = (uintptr_t)at % LINE > LINE - 8 ? (uintptr_t)at % 8 : 0;
	uint8_t *word = at - offset;
	uint64_t value;

	/* The caller's lock keeps the other bytes still. C has no unaligned atomics. */
	memcpy(&value, word, sizeof(value));
	memcpy((uint8_t *)&value + offset, bytes, length);
	__asm__ volatile("xchg %0, (%1)" : "+r"(value) : "r"(word) : "memory");
}

void omh_code_redirect(const struct omh_site *site, const uint8_t *stub,
		       void (*sync)(const struct omh_site *site))
{
	const uint8_t *from = site->landing ? site->landing : site->at;
	int32_t distance = (int32_t)((uintptr_t)stub - (uintptr_t)(from + site->length));
	size_t head = LINE - (uintptr_t)site->at % LINE;
	uint8_t jump[LONGEST_SITE];

	memset(jump, IDLE_PREFIX, sizeof(jump));
	jump[site->length - JUMP_SIZE] = JUMP;
	memcpy(jump + site->length - sizeof(distance), &distance, sizeof(distance));
	if (site->landing) {
		const uint8_t hop[] = { SHORT_JUMP,
					(uint8_t)(site->landing - (site->call + CALL_SIZE)) };

		store(site->landing, jump, JUMP_SIZE);
		sync(site);
		store(site->call, hop, sizeof(hop));
		return;
	}
	if (head < JUMP_SIZE) {
		/* Across two lines: hold threads in a loop while the tail changes. Where the head
		 * has no room for one, the syscall becomes a jump back to the site, for good. */
		const uint8_t loop[] = { SHORT_JUMP, (uint8_t)(head > 1 ? -2 : -2 - JUMP_SIZE) };

		store(head > 1 ? site->at : site->call, loop, sizeof(loop));
		sync(site);
		store(site->at + head, jump + head, JUMP_SIZE - head);
		sync(site);
	}
	store(site->at, jump, head < JUMP_SIZE ? head : site->length);
}

/*
 * Tells a system call from other bytes that read 0f 05, and works out whether its number can
 * matter. Every doubt counts against the call. Under the loader's lock.
 */
#include <string.h>

#include "components/memory/patcher/code.h"
#include "decode.h"

#define LONGEST_INSTRUCTION 15
#define LOOK_BACK 48
#define LONGEST_FUNCTION 32768
#define MOST_PASSES 16
#define CONVINCING_RUN 6

/* A state has a bit for each register that may hold a number that matters. */
#define RAX 0x0001u
#define RDX 0x0004u
#define CHANGED_BY_SYSCALL 0x0803u
#define CHANGED_BY_STRINGS 0x00c2u
/* Code reads no other register that a call may change, unless the call never returns. */
#define CHANGED_BY_CALL (RAX | RDX)
#define EVERY_REGISTER 0xffffu
#define REACHED 0x10000u
#define BRANCHED_TO 0x20000u

/* Compilers pad with these, also between a jump and the next block. */
static bool is_nop(const uint8_t *at, const struct omh_instruction *in)
{
	return in->opcode == 0x0f1f || (in->opcode == 0x90 && !in->rm) ||
	       (in->length == 2 && at[0] == 0x66 && at[1] == 0x90);
}

static bool is_indirect_jump(const struct omh_instruction *in)
{
	return in->opcode == 0xff && (in->reg & 7) == 4;
}

/* A jump through one fixed word is a tail call. */
static bool may_be_switch(const struct omh_instruction *in)
{
	return is_indirect_jump(in) && !in->is_rip_relative;
}

void omh_code_list_exits(struct omh_span function, void (*tell)(const uint8_t *target, void *arg),
			 void *arg)
{
	struct omh_instruction in;

	for (const uint8_t *at = function.start;
	     at < function.end && omh_decode(at, (size_t)(function.end - at), &in);
	     at += in.length) {
		const uint8_t *target =
			(const uint8_t *)((uintptr_t)at + in.length + (uintptr_t)in.immediate);

		if (may_be_switch(&in))
			tell(NULL, arg);
		else if (in.is_branch && in.opcode != 0xe8 && !omh_span_has(function, target))
			tell(target, arg);
	}
}

static bool ends_block(const struct omh_instruction *in)
{
	return in->opcode == 0xc3 || in->opcode == 0xe9 || in->opcode == 0xeb ||
	       in->opcode == 0x0f0b || is_indirect_jump(in);
}

/* Without REX, the byte registers 4 to 7 are the second bytes of 0 to 3. */
static unsigned with_high_byte(unsigned registers)
{
	return registers | (registers & 0xf0) >> 4;
}

/* The registers that an instruction may write. All, unless it is of the kinds that surround calls.
 */
static unsigned written(const struct omh_instruction *in)
{
	const unsigned reg = 1u << in->reg, rm = in->is_direct ? 1u << in->rm : 0;
	const unsigned extension = in->reg & 7;

	if (in->opcode < 0x38) { /* add, or, adc, sbb, and, sub, xor */
		const unsigned target = in->opcode & 4 ? RAX : in->opcode & 2 ? reg : rm;

		return in->opcode & 1 ? target : with_high_byte(target);
	}
	switch (in->opcode) {
	case 0x38 ... 0x3d: /* cmp */
	case 0x50 ... 0x57: /* push */
	case 0x68:
	case 0x6a:
	case 0x70 ... 0x7f: /* branches */
	case 0x0f80 ... 0x0f8f:
	case 0xe9:
	case 0xeb:
	case 0x84 ... 0x85: /* test */
	case 0xa8 ... 0xa9:
	case 0x0f10 ... 0x0f18: /* SSE moves, shuffles and xor; prefetch */
	case 0x0f28 ... 0x0f29:
	case 0x0f57:
	case 0x0f60 ... 0x0f70:
	case 0x0f7f:
	case 0x0fd6:
	case 0x0fef:
		return 0;
	case 0x0f1e: /* endbr, rdssp */
	case 0x0f7e: /* movd */
	case 0x89:   /* mov */
	case 0xc7:
	case 0xc1: /* shifts */
	case 0xd1:
	case 0xd3:
	case 0x0fa3: /* bit tests */
	case 0x0fab:
	case 0x0fb3:
	case 0x0fba ... 0x0fbb:
		return rm;
	case 0x81: /* arithmetic and cmp with a constant */
	case 0x83:
		return extension == 7 ? 0 : rm;
	case 0x80:
		return extension == 7 ? 0 : with_high_byte(rm);
	case 0x88: /* mov and setcc, to a byte */
	case 0xc6:
	case 0x0f90 ... 0x0f9f:
		return with_high_byte(rm);
	case 0xb0 ... 0xb7:
		return with_high_byte(1u << in->rm);
	case 0x58 ... 0x5f: /* pop, mov */
	case 0xb8 ... 0xbf:
		return 1u << in->rm;
	case 0x63: /* mov, lea, imul, cmov, movzx, bit scans, movsx */
	case 0x69:
	case 0x6b:
	case 0x8b:
	case 0x8d:
	case 0x0f40 ... 0x0f4f:
	case 0x0faf:
	case 0x0fb6 ... 0x0fb7:
	case 0x0fbc ... 0x0fbf:
		return reg;
	case 0x87: /* xchg, xadd */
	case 0x0fc1:
		return reg | rm;
	case 0x0fb1: /* cmpxchg */
		return RAX | rm;
	case 0x98 ... 0x99: /* sign extension */
		return RAX | RDX;
	case 0xf6 ... 0xf7: /* test; not, neg, mul, div */
		return extension < 2 ? 0 : with_high_byte(rm) | (extension < 4 ? 0 : RAX | RDX);
	case 0xff: /* inc, dec; call; jmp, push */
		return extension < 2 ? rm : extension < 4 ? CHANGED_BY_CALL : 0;
	case 0xa4 ... 0xa5: /* movs, stos */
	case 0xaa ... 0xab:
		return CHANGED_BY_STRINGS;
	case 0xe8:
		return CHANGED_BY_CALL;
	case 0x0f05:
		return CHANGED_BY_SYSCALL;
	default:
		return EVERY_REGISTER;
	}
}

/* Whether what it writes is a constant that does not matter, or a copy of one. */
static bool writes_harmless(const struct omh_instruction *in, unsigned state,
			    omh_matters_fn *matters)
{
	switch (in->opcode) {
	case 0xb8 ... 0xbf:
	case 0xc7:
		return !matters((int32_t)in->immediate);
	case 0x89:
		return !(state >> in->reg & 1);
	case 0x8b:
	case 0x63:
		return in->is_direct && !(state >> in->rm & 1);
	case 0x31: /* xor with itself */
	case 0x33:
		return in->is_direct && in->rm == in->reg && !matters(0);
	default:
		return false;
	}
}

static unsigned step(const uint8_t *at, const struct omh_instruction *in, unsigned state,
		     omh_matters_fn *matters)
{
	if (is_nop(at, in))
		return state;
	return writes_harmless(in, state, matters) ? state & ~written(in) : state | written(in);
}

struct flow {
	struct omh_span function;
	const uint8_t *patch, *call;
	omh_matters_fn *matters;
	uint32_t *states;  /* on entry to the instruction at each offset */
	uint32_t switched; /* at the indirect jumps, which may lead to any instruction */
	bool has_changed;
};

static void merge(struct flow *flow, uint32_t *into, uint32_t state)
{
	flow->has_changed |= (*into | state) != *into;
	*into |= state;
}

/* The first pass only finds the branches' targets. False if the function cannot be decoded. */
static bool run_pass(struct flow *flow, bool is_first)
{
	const size_t size = omh_span_length(flow->function);
	uint32_t state = is_first ? 0 : REACHED | EVERY_REGISTER;
	bool begins_block = false;
	struct omh_instruction in;

	for (size_t i = 0; i < size; i += in.length) {
		const uint8_t *at = flow->function.start + i;

		if (!omh_decode(at, size - i, &in))
			return false;
		if (begins_block && !is_nop(at, &in) && !is_first) {
			/* Such as a handler of exceptions. */
			if (!((flow->states[i] | state) & BRANCHED_TO))
				state |= REACHED | EVERY_REGISTER;
			begins_block = false;
		}
		state = flow->states[i] |= state | flow->switched;
		if (state & REACHED)
			state = step(at, &in, state, flow->matters);
		/* From a patch the run is straight, and the stub reads the number itself. */
		if (at == flow->patch)
			state = 0;
		if (at == flow->call && flow->patch && !is_first)
			state = REACHED | EVERY_REGISTER;

		const size_t target = i + in.length + (size_t)in.immediate;

		if (in.is_branch && in.opcode != 0xe8 && target < size)
			merge(flow, &flow->states[target], state | BRANCHED_TO);
		/* The register that it jumps through holds an address, and so no number. */
		if (may_be_switch(&in))
			merge(flow, &flow->switched,
			      state & ~(BRANCHED_TO | (in.is_direct ? 1u << in.rm : 0)));
		if (ends_block(&in))
			state = 0, begins_block = true;
	}
	return true;
}

bool omh_code_is_harmless(struct omh_span function, const struct omh_side_entries *entries,
			  const uint8_t *patch, const uint8_t *call, omh_matters_fn *matters)
{
	static uint32_t states[LONGEST_FUNCTION];
	struct flow flow = { function, patch, call, matters, states, 0, true };

	if (omh_span_length(function) > LONGEST_FUNCTION || entries->count > OMH_SIDE_ENTRIES)
		return false;
	memset(states, 0, omh_span_length(function) * sizeof(*states));
	for (size_t i = 0; i < entries->count; i++)
		states[entries->at[i] - function.start] = REACHED | BRANCHED_TO | EVERY_REGISTER;
	for (int pass = 0; flow.has_changed; pass++) {
		flow.has_changed = !pass;
		if (pass == MOST_PASSES || !run_pass(&flow, !pass))
			return false;
	}
	return !(states[call - function.start] & RAX) &&
	       (patch || states[call - function.start] & REACHED);
}

/* The ways to give eax a number, without their prefixes. Three bytes must be readable. */
static bool looks_like_number(const uint8_t *at)
{
	switch (at[0]) {
	case 0xb8: /* mov $n, %eax */
		return true;
	case 0x89: /* mov %r, %eax */
	case 0xc7:
		return (at[1] & 0xc7) == 0xc0;
	case 0x8b: /* mov, movslq or lea into eax */
	case 0x63:
	case 0x8d:
		return !(at[1] & 0x38);
	case 0x6a: /* push $n; pop %rax */
		return at[2] == 0x58;
	case 0xc0: /* the end of xor %eax, %eax; mov $n, %al */
		return at[1] == 0xb0;
	default:
		return false;
	}
}

static bool is_followed_by_return(struct omh_span code, const uint8_t *call)
{
	return code.end - call > 2 && call[2] == 0xc3;
}

/* cmp or test of rax, or a copy of it. */
static bool is_followed_by_check(struct omh_span code, const uint8_t *call)
{
	return code.end - call > 4 && call[2] == 0x48 &&
	       (call[3] == 0x3d || (call[3] == 0x83 && call[4] == 0xf8) ||
		((call[3] == 0x85 || call[3] == 0x89) && (call[4] & 0xf8) == 0xc0));
}

static const uint8_t *look_back(struct omh_span code, const uint8_t *call)
{
	return call - code.start > LOOK_BACK ? call - LOOK_BACK : code.start;
}

/*
 * Any 15 bytes of code hold the start of an instruction, so if decoding from none of them leads to
 * the call, it is part of another instruction. In case data or odd padding lies in between,
 * decoding also starts wherever a number seems to be loaded.
 */
bool omh_code_may_be_call(struct omh_span code, const uint8_t *call)
{
	const uint8_t *at = look_back(code, call);
	uint64_t starts = (1u << LONGEST_INSTRUCTION) - 1;
	struct omh_instruction in;

	for (; at < call; at++, starts >>= 1)
		if (looks_like_number(at) && *at == 0xc0)
			starts |= 2;
		else if ((starts & 1 || looks_like_number(at)) &&
			 omh_decode(at, (size_t)(code.end - at), &in))
			starts |= 1u << in.length;
	return starts & 1 || is_followed_by_return(code, call);
}

/* How many ordinary instructions lead straight from here to the call, or 0. */
static size_t run_to(const uint8_t *at, const uint8_t *call, unsigned *state,
		     omh_matters_fn *matters)
{
	struct omh_instruction in;
	size_t count = 0;

	for (*state = EVERY_REGISTER; at < call; at += in.length, count++) {
		/* Tables of small numbers decode as arithmetic on memory. */
		if (!omh_decode(at, (size_t)(call - at), &in) || ends_block(&in) ||
		    (in.opcode < 0x40 && !in.is_direct) ||
		    (written(&in) == EVERY_REGISTER && !is_nop(at, &in)))
			return 0;
		*state = step(at, &in, *state, matters);
	}
	return count;
}

bool omh_code_is_stray_call(struct omh_span code, const uint8_t *call, omh_matters_fn *matters)
{
	bool has_harmless_number = false;

	for (const uint8_t *at = look_back(code, call); at < call; at++) {
		unsigned state;
		const size_t count = run_to(at + (*at == 0xc0), call, &state, matters);

		if (count && !(state & RAX))
			has_harmless_number = true;
		else if (count && (looks_like_number(at) ||
				   (count >= CONVINCING_RUN && !has_harmless_number)))
			return true;
	}
	return !has_harmless_number &&
	       (omh_code_may_be_hooked(code, call) || is_followed_by_return(code, call) ||
		is_followed_by_check(code, call));
}

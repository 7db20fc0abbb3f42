/* A site is the svc itself: the architecture lets it become a branch while other cores run it. */
#include "components/memory/patcher/code.h"

#include <string.h>
#include <sys/auxv.h>

#include "components/memory/patcher/state.h"

#define SIZE 4
#define SVC 0xd4000001u
#define SVC_COMMENT 0x1fffe0u /* which Linux ignores */
#define BRANCH 0x14000000u
#define NUMBER_REGISTER 8
#define LOOK_BACK 256

/* The ABI's values, which older headers lack. */
#define AUX_HWCAP2 26
#define HAS_BTI (1u << 17)
#define PROTECT_BTI 0x10
#define SEGMENT_OF_PROPERTIES 0x6474e553
#define PROPERTY_OF_FEATURES 0xc0000000u
#define FEATURE_BTI 1
#define NOTE_HEADER 16

const size_t omh_code_reach = (size_t)128 << 20;

void omh_code_open(void)
{
}

static uint32_t word_at(const uint8_t *at)
{
	uint32_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

/* As the loader reads it: properties are a type, a size, and data padded to eight bytes. */
static bool is_marked_for_bti(const uint8_t *note, size_t length)
{
	for (size_t at = NOTE_HEADER; at + 12 <= length;
	     at += 8 + (((size_t)word_at(note + at + 4) + 7) & ~(size_t)7))
		if (word_at(note + at) == PROPERTY_OF_FEATURES)
			return word_at(note + at + 8) & FEATURE_BTI;
	return false;
}

int omh_code_protection(const struct omh_object *object)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		const Elf64_Phdr *segment = &object->segments[i];

		if (segment->p_type == SEGMENT_OF_PROPERTIES &&
		    is_marked_for_bti((const uint8_t *)(object->base + segment->p_vaddr),
				      segment->p_memsz))
			return getauxval(AUX_HWCAP2) & HAS_BTI ? PROTECT_BTI : 0;
	}
	return 0;
}

uint8_t *omh_code_find_call(struct omh_span text)
{
	for (uint8_t *at = text.start + -(uintptr_t)text.start % SIZE; text.end - at >= SIZE;
	     at += SIZE)
		if ((word_at(at) & ~SVC_COMMENT) == SVC)
			return at;
	return NULL;
}

/* The last instruction before the call that may write the number or branch, or the first of all. */
static const uint8_t *find_writer(const uint8_t *start, const uint8_t *call)
{
	const uint8_t *at = call;

	while (at - start >= SIZE && call - at < LOOK_BACK) {
		uint32_t word = word_at(at -= SIZE);
		bool is_pair = (word & 0x3a000000) == 0x28000000;

		if ((word & 31) == NUMBER_REGISTER || (word & 0x1c000000) == BRANCH ||
		    (is_pair && (word >> 10 & 31) == NUMBER_REGISTER))
			break;
	}
	return at;
}

static long number_in(uint32_t word)
{
	bool is_movz = (word & 0x7fe0001f) == (0x52800000 | NUMBER_REGISTER);

	return is_movz ? (long)(word >> 5 & 0xffff) : OMH_ANY_NUMBER;
}

bool omh_code_may_be_hooked(struct omh_span text, const uint8_t *call)
{
	return omh_patcher_hooks(number_in(word_at(find_writer(text.start, call))));
}

/* The target of b, b.cond, cbz, cbnz, tbz or tbnz, or NULL. */
static uint8_t *branch_target(const uint8_t *at)
{
	uint32_t word = word_at(at), low = 5, bits;

	if ((word & 0xfc000000) == BRANCH)
		low = 0, bits = 26;
	else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		bits = 19;
	else if ((word & 0x7e000000) == 0x36000000)
		bits = 14;
	else
		return NULL;

	uintptr_t sign = (uintptr_t)1 << (bits - 1);

	return (uint8_t *)((uintptr_t)at + (((word >> low & (2 * sign - 1)) ^ sign) - sign) * SIZE);
}

int omh_code_examine(struct omh_span text, struct omh_span function, struct omh_site *site)
{
	const uint8_t *writer = find_writer(function.start, site->call);

	(void)text;
	site->at = site->call;
	site->length = SIZE;
	site->landing = NULL;
	site->number = number_in(word_at(writer));
	for (const uint8_t *at = function.start; function.end - at >= SIZE; at += SIZE)
		if (branch_target(at) > writer && branch_target(at) <= site->call)
			site->number = OMH_ANY_NUMBER;
	return 1;
}

bool omh_code_may_be_call(struct omh_span code, const uint8_t *call)
{
	(void)code, (void)call;
	return true;
}

/* Any svc can be patched, so there is no need to prove one harmless. */
bool omh_code_is_harmless(struct omh_span function, const struct omh_side_entries *entries,
			  const uint8_t *patch, const uint8_t *call, omh_matters_fn *matters)
{
	(void)function, (void)entries, (void)matters;
	return patch == call;
}

void omh_code_list_exits(struct omh_span function, void (*tell)(const uint8_t *target, void *arg),
			 void *arg)
{
	for (const uint8_t *at = function.start; function.end - at >= SIZE; at += SIZE)
		if ((word_at(at) & 0xfffffc1f) == 0xd61f0000) /* br */
			tell(NULL, arg);
		else if (branch_target(at) && !omh_span_has(function, branch_target(at)))
			tell(branch_target(at), arg);
}

/* One random word in 65,536 is an svc of some kind, but hardly any is svc 0. */
bool omh_code_is_stray_call(struct omh_span code, const uint8_t *call, omh_matters_fn *matters)
{
	const long number = number_in(word_at(find_writer(code.start, call)));

	return number == OMH_ANY_NUMBER ? word_at(call) == SVC : matters(number);
}

uint8_t *omh_code_jump_target(struct omh_span code)
{
	uintptr_t target = 0;

	for (const uint8_t *at = code.start; code.end - at >= SIZE; at += SIZE) {
		uint32_t word = word_at(at);

		if ((word & 0xfc000000) == BRANCH && !target)
			return branch_target(at);
		if ((word & 0xfffffc1f) == 0xd61f0000) /* br */
			return (uint8_t *)target;
		if ((word & 0xdf800000) == 0xd2800000) /* movz, movk */
			target |= (uintptr_t)(word >> 5 & 0xffff) << 16 * (word >> 21 & 3);
		else if ((word & 0xffffff3f) != 0xd503241f && word != 0xd503201f) /* bti, nop */
			break;
	}
	return NULL;
}

size_t omh_code_breakpoint(const uint8_t *at)
{
	return (word_at(at) & 0xffe0001f) == 0xd4200000 ? SIZE : 0; /* brk */
}

static uint32_t branch(const uint8_t *from, const uint8_t *to)
{
	return BRANCH | (((uintptr_t)to - (uintptr_t)from) / SIZE & 0x3ffffff);
}

/* entry.S knows this layout. */
void omh_code_write_stub(uint8_t stub[OMH_STUB_SIZE], const struct omh_site *site)
{
	const uint8_t *resume = site->call + SIZE;
	const struct {
		uint32_t code[10];
		void (*entry)(void);
		const uint8_t *resume;
	} image = {
		{
			0xa9bf7bf0, /* stp x16, x30, [sp, -16]! */
			0x58000130, /* ldr x16, entry */
			0xd63f0200, /* blr x16 */
			0xb4000070, /* cbz x16, past the next two */
			0xa8c17bf0, /* ldp x16, x30, [sp], 16: the call is made */
			branch(stub + 5 * SIZE, resume),
			0xa8c17bf0, /* or it is left to us */
			SVC,
			branch(stub + 8 * SIZE, resume),
		},
		omh_patcher.entry,
		resume,
	};

	memcpy(stub, &image, sizeof(image));
}

void omh_code_redirect(const struct omh_site *site, const uint8_t *stub,
		       void (*sync)(const struct omh_site *site))
{
	(void)sync;
	atomic_store_explicit((_Atomic uint32_t *)site->at, branch(site->at, stub),
			      memory_order_relaxed);
	__builtin___clear_cache((char *)site->at, (char *)site->at + SIZE);
}

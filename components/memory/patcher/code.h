/* All that the patcher knows of an instruction set. Nothing here reads outside the spans given. */
#ifndef OMH_CODE_H
#define OMH_CODE_H

#include "object.h"

#define OMH_STUB_SIZE 64
#define OMH_ANY_NUMBER (-1)

struct omh_site {
	uint8_t *call;	/* the system-call instruction */
	uint8_t *at;	/* the instruction that a jump can replace, or NULL */
	long number;	/* OMH_ANY_NUMBER if it is not a constant */
	size_t length;	/* of the instruction at at */
	int protection; /* omh_code_protection() of its object */
	/* NULL, or padding nearby: then at becomes a short jump to it, and it a jump to the stub.
	 */
	uint8_t *landing;
	bool follows_breakpoint; /* in its function, which may so have been misread */
};

/* How far a jump from a site reaches. */
extern const size_t omh_code_reach;

void omh_code_open(void);

/* What the loader added to PROT_READ | PROT_EXEC for this code, and an mprotect would take away. */
int omh_code_protection(const struct omh_object *object);

/* The first bytes that look like a system call, or NULL. */
uint8_t *omh_code_find_call(struct omh_span text);
/* A quick look: false if no hooked number is loaded just before them. */
bool omh_code_may_be_hooked(struct omh_span text, const uint8_t *call);
/* Fills in the site around its call. Gives 1 for a live system call, 0 for part of another
 * instruction or one that is redirected already, and -1 if the function cannot be read. */
int omh_code_examine(struct omh_span text, struct omh_span function, struct omh_site *site);

/* Whether a system call with this number must be seen. */
typedef bool omh_matters_fn(long number);
/* A quick look, which needs no function: false if the bytes are part of another instruction. */
bool omh_code_may_be_call(struct omh_span code, const uint8_t *call);
/* Tells of each jump that leaves the function, with NULL for one that may use a table. */
void omh_code_list_exits(struct omh_span function, void (*tell)(const uint8_t *target, void *arg),
			 void *arg);

/* The ways to a call that omh_code_examine does not know of: a switch's table, and jumps from
 * another part of the function, such as gcc's cold one. */
#define OMH_SIDE_ENTRIES 64
struct omh_side_entries {
	const uint8_t *at[OMH_SIDE_ENTRIES];
	size_t count; /* may be more than fit */
	bool has_switch;
};
/* Whether every path gives the call a number that does not matter, or else passes the patch, which
 * may be NULL. */
bool omh_code_is_harmless(struct omh_span function, const struct omh_side_entries *entries,
			  const uint8_t *patch, const uint8_t *call, omh_matters_fn *matters);
/* For bytes in no known function, which may be a table: whether they read as a call that matters.
 */
bool omh_code_is_stray_call(struct omh_span code, const uint8_t *call, omh_matters_fn *matters);

/* Where the code leads if it begins with a jump of a kind that hook libraries write, or NULL. */
uint8_t *omh_code_jump_target(struct omh_span code);

/* The length of the breakpoint that a debugger or a uprobe has put here, or 0. */
size_t omh_code_breakpoint(const uint8_t *at);

void omh_code_write_stub(uint8_t stub[OMH_STUB_SIZE], const struct omh_site *site);
/* Safe while other threads run the site, which must be writable. Between the steps of a patch
 * that needs several, it calls sync, which must make every core fetch the code anew. */
void omh_code_redirect(const struct omh_site *site, const uint8_t *stub,
		       void (*sync)(const struct omh_site *site));

#endif

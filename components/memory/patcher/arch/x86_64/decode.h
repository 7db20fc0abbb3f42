/* The length of an x86-64 instruction, and the little else that moving one needs. */
#ifndef OMH_DECODE_X86_64_H
#define OMH_DECODE_X86_64_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OMH_OPCODE_OTHER 0xffffu

struct omh_instruction {
	size_t length;
	unsigned opcode;  /* 0x00nn, 0x0fnn, or OTHER for longer ones and 16-bit operands */
	unsigned reg, rm; /* with their REX bits; without ModRM, rm is the opcode's register */
	int64_t immediate;
	bool is_direct; /* rm is a register, not memory */
	bool is_rip_relative;
	bool is_branch;	  /* to its own end plus immediate */
	bool is_transfer; /* the next instruction may not be the one that follows */
};

/* False if the bytes are no instruction that is known, or it is longer than available. */
bool omh_decode(const uint8_t *code, size_t available, struct omh_instruction *instruction);

#endif

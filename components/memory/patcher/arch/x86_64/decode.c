/* Finds the length and the effects of one x86-64 instruction, from tables. Any context. */
#include "decode.h"

#include <string.h>

#define LONGEST 15

/*
 * What follows each opcode:
 *   .  nothing         m  ModRM            x  invalid, or of no use in a program
 *   b  8 bits          B  ModRM, 8 bits    j  8-bit branch     p  it is a prefix
 *   z  16 or 32 bits   Z  ModRM, z         J  32-bit branch    r  it is REX
 *   v  z or 64 bits    o  an address       w  16 bits          e  24 bits
 *   g  ModRM, and an immediate for TEST    V  it begins VEX or EVEX
 */
/* clang-format off */
static const char one_byte[] =
	"mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
	"rrrrrrrrrrrrrrrr" "................" "xxVmppppzZbB...." "jjjjjjjjjjjjjjjj"
	"BZxBmmmmmmmmmmmm" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.VVBZe.w..bx." "mmmmxxx.mmmmmmmm" "jjjjbbbbJJxj...." "p.pp..gg......mm";
static const char two_byte[] =
	"mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "......x.mxBxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.xmxxmmmm"
	"JJJJJJJJJJJJJJJJ" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmmBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
/* clang-format on */

/* These three move at past what they read. */
static char read_vex(const uint8_t **at)
{
	uint8_t first = (*at)[0], opcode;
	unsigned map = first == 0xc5 ? 1 : (*at)[1] & (first == 0xc4 ? 31u : 7u);

	*at += first == 0xc5 ? 2 : first == 0xc4 ? 3 : 4;
	opcode = *(*at)++;
	if (map == 1 && opcode == 0x77)
		return '.';
	if (map == 3 || (map == 1 && two_byte[opcode] == 'B'))
		return 'B';
	return map == 1 || map == 2 || map == 5 || map == 6 ? 'm' : 'x';
}

static char read_opcode(const uint8_t **at, unsigned *opcode)
{
	*opcode = OMH_OPCODE_OTHER;
	if (one_byte[**at] == 'V')
		return read_vex(at);
	*opcode = *(*at)++;
	if (*opcode != 0x0f)
		return one_byte[*opcode];

	uint8_t second = *(*at)++;

	*opcode = 0x0f00u | second;
	if (second == 0x38 || second == 0x3a) {
		*opcode = OMH_OPCODE_OTHER;
		++*at;
	}
	return two_byte[second];
}

static void read_modrm(const uint8_t **at, unsigned rex, struct omh_instruction *instruction)
{
	unsigned modrm = *(*at)++, mode = modrm >> 6, base = modrm & 7;

	instruction->reg = (modrm >> 3 & 7) | (rex & 4) << 1;
	instruction->rm = base | (rex & 1) << 3;
	instruction->is_direct = mode == 3;
	instruction->is_rip_relative = mode == 0 && base == 5;
	if (mode != 3 && base == 4)
		base = *(*at)++ & 7;
	*at += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
}

static bool is_transfer(unsigned opcode, unsigned extension)
{
	switch (opcode) {
	case 0xc2 ... 0xc3: /* ret */
	case 0xca ... 0xcf: /* far ret, int */
	case 0xf4:	    /* hlt */
	case 0x0f05:	    /* syscall */
	case 0x0f0b:	    /* ud2 */
		return true;
	default:
		return opcode == 0xff && extension >= 2 && extension <= 5;
	}
}

bool omh_decode(const uint8_t *code, size_t available, struct omh_instruction *instruction)
{
	/* As much as may be read before the length is checked, at the end. */
	uint8_t padded[2 * LONGEST + 4];
	const uint8_t *bytes = code, *at;
	size_t full = 4, address = 8, size = 0;
	unsigned rex = 0, opcode;

	if (available < sizeof(padded)) {
		memset(padded, 0, sizeof(padded));
		bytes = memcpy(padded, code, available);
	}
	if (available > LONGEST)
		available = LONGEST;
	for (at = bytes; one_byte[*at] == 'p' || one_byte[*at] == 'r'; at++) {
		if (at == bytes + LONGEST - 1)
			return false;
		rex = one_byte[*at] == 'r' ? *at : 0;
		full = *at == 0x66 ? 2 : full;
		address = *at == 0x67 ? 4 : address;
	}
	if (rex & 8)
		full = 4;

	char form = read_opcode(&at, &opcode);

	*instruction = (struct omh_instruction){ .rm = (opcode & 7) | (rex & 1) << 3 };
	if (form == 'm' || form == 'B' || form == 'Z' || form == 'g')
		read_modrm(&at, rex, instruction);

	unsigned extension = instruction->reg & 7;

	if (form == 'x' || (opcode == 0x8f && extension)) /* XOP */
		return false;
	if (form == 'g' && extension < 2)
		form = opcode & 1 ? 'z' : 'b';
	if (form == 'b' || form == 'B' || form == 'j')
		size = 1;
	else if (form == 'z' || form == 'Z' || form == 'J' || form == 'v')
		size = form == 'v' && rex & 8 ? 8 : full;
	else if (form == 'o' || form == 'w' || form == 'e')
		size = form == 'o' ? address : form == 'w' ? 2 : 3;
	if (size) {
		uint64_t value, sign = (uint64_t)1 << (8 * size - 1);

		memcpy(&value, at, sizeof(value));
		instruction->immediate = (int64_t)(((value & (2 * sign - 1)) ^ sign) - sign);
	}
	instruction->length = (size_t)(at - bytes) + size;
	instruction->opcode = full == 2 && opcode < 0x100 ? OMH_OPCODE_OTHER : opcode;
	instruction->is_branch =
		form == 'j' || form == 'J' || (opcode == 0xc7 && extension == 7); /* xbegin */
	instruction->is_transfer = instruction->is_branch || is_transfer(opcode, extension);
	return instruction->length <= available;
}

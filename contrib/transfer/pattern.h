/* Generated messages. Each word depends on its place and on the message's serial number. */
#ifndef TRANSFER_PATTERN_H
#define TRANSFER_PATTERN_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Odd, so that no word repeats, and with every byte changing from one word to the next. */
#define PATTERN_STEP 0x9e3779b97f4a7c15u

static inline uint64_t scramble(uint64_t value)
{
	for (int i = 0; i < 3; i++)
		value = (value ^ value >> 31 ^ 1) * PATTERN_STEP;
	return value ^ value >> 32;
}

/* Two words at a time, so that filling and checking take little of the measured time. */
typedef uint64_t pattern_block __attribute__((vector_size(16)));

static inline pattern_block pattern_start(uint64_t serial)
{
	return scramble(serial) + (pattern_block){ 0, PATTERN_STEP };
}

static inline void pattern_fill(char *data, size_t length, uint64_t serial)
{
	pattern_block block = pattern_start(serial), tail;

#pragma GCC unroll 4
	for (; length >= sizeof(block); data += sizeof(block), length -= sizeof(block)) {
		memcpy(data, &block, sizeof(block));
		block += 2 * PATTERN_STEP;
	}
	tail = block;
	memcpy(data, &tail, length);
}

static inline bool pattern_matches(const char *data, size_t length, uint64_t serial)
{
	pattern_block block = pattern_start(serial), found, difference = { 0 };

#pragma GCC unroll 4
	for (; length >= sizeof(block); data += sizeof(block), length -= sizeof(block)) {
		memcpy(&found, data, sizeof(block));
		difference |= found ^ block;
		block += 2 * PATTERN_STEP;
	}
	pattern_block tail = block;

	return !(difference[0] | difference[1]) && !memcmp(data, &tail, length);
}

#endif

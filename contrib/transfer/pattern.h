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

static inline void pattern_fill(char *data, size_t length, uint64_t serial)
{
	uint64_t word = scramble(serial);

	for (; length >= 8; data += 8, length -= 8, word += PATTERN_STEP)
		memcpy(data, &word, 8);
	memcpy(data, &(uint64_t){ word }, length);
}

static inline bool pattern_matches(const char *data, size_t length, uint64_t serial)
{
	uint64_t word = scramble(serial), found, difference = 0;

	for (; length >= 8; data += 8, length -= 8, word += PATTERN_STEP) {
		memcpy(&found, data, 8);
		difference |= found ^ word;
	}
	return !difference && !memcmp(data, &(uint64_t){ word }, length);
}

#endif

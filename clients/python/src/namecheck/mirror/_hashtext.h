/*
 * _hashtext.h
 *		The routing hash of docs/mirror-protocol.md, for _speedups.c.
 *
 * It is PostgreSQL's hashtext() on a little-endian server, whatever this
 * machine's byte order.  hashtext.py has the same in Python.
 */
#ifndef NC_HASHTEXT_H
#define NC_HASHTEXT_H

#include <stddef.h>
#include <stdint.h>

#define HASHTEXT_SEED (UINT32_C(0x9E3779B9) + 3923095)
#define HASHTEXT_BLOCK_BYTES 12

/* Read four bytes as a little-endian number.  Those past the end are zero. */
static inline uint32_t
word_at(const uint8_t *text, size_t length, size_t at)
{
	uint32_t word = 0;

	for (size_t i = 0; i < 4 && at + i < length; i++)
		word |= (uint32_t) text[at + i] << (8 * i);
	return word;
}

static inline uint32_t
rotate_left(uint32_t word, int bits)
{
	return word << bits | word >> (32 - bits);
}

/* Return a text's routing hash. */
static inline int32_t
hashtext(const uint8_t *text, size_t length)
{
	static const int block_rotations[] = {4, 6, 8, 16, 19, 4};
	static const int final_rotations[] = {14, 11, 25, 16, 4, 14, 24};
	uint32_t a = HASHTEXT_SEED + (uint32_t) length;
	uint32_t b = a;
	uint32_t c = a;
	size_t at = 0;

	for (; at + HASHTEXT_BLOCK_BYTES <= length; at += HASHTEXT_BLOCK_BYTES)
	{
		a += word_at(text, length, at);
		b += word_at(text, length, at + 4);
		c += word_at(text, length, at + 8);
		for (size_t i = 0; i < sizeof(block_rotations) / sizeof(int); i++)
		{
			uint32_t mixed = (a - c) ^ rotate_left(c, block_rotations[i]);

			a = b;
			b += c;
			c = mixed;
		}
	}

	a += word_at(text, length, at);
	b += word_at(text, length, at + 4);
	c += word_at(text, length, at + 8) << 8;
	for (size_t i = 0; i < sizeof(final_rotations) / sizeof(int); i++)
	{
		uint32_t mixed = (c ^ b) - rotate_left(b, final_rotations[i]);

		c = a;
		a = b;
		b = mixed;
	}
	return (int32_t) b;
}

#endif

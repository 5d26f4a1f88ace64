/*
 * filter.h
 *		A blocked Bloom filter, in memory that the caller owns.
 *
 * Bit p of the filter is bit p % 8 of byte p / 8, on every machine.  The
 * addresses that a probe reads depend only on the shape and the hash.  So
 * probing memory that is being reused gives a meaningless answer, but cannot
 * crash.
 */
#ifndef NC_CORE_FILTER_H
#define NC_CORE_FILTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NC_MIN_RATE 1e-9
#define NC_MAX_RATE 0.5
#define NC_MAX_CAPACITY INT64_C(1000000000000)

#define NC_MIN_BLOCK_SHIFT 9 /* one cache line */
#define NC_MAX_BLOCK_SHIFT 15
#define NC_MAX_PROBES 32

/* A filter's dimensions.  Has no padding, so it can be compared as bytes. */
typedef struct NcShape
{
	uint64_t blocks;	  /* any number from 1 up */
	uint32_t block_shift; /* a block has 2^block_shift bits */
	uint32_t probes;	  /* bits that a key sets, all in one block */
} NcShape;

/* A filter is its shape, and memory of that size. */
typedef struct NcFilter
{
	NcShape shape;
	void *data; /* 8-aligned; fastest when aligned to a cache line */
} NcFilter;

/* shape.c: a filter's size, and the false positive rate that goes with it. */

/* Returns the shape for a capacity and a rate, which must both be valid. */
extern NcShape nc_shape_for(uint64_t capacity, double rate);

/*
 * Returns the best shape for "keys" keys in at most "bytes" bytes (64 or more).
 */
extern NcShape nc_shape_within(uint64_t bytes, uint64_t keys);

/*
 * Returns the expected false positive rate after adding "keys" distinct keys.
 */
extern double nc_shape_rate(NcShape shape, uint64_t keys);

/*
 * Returns the most keys for which the expected rate stays within "rate", which
 * must be at most 0.99.
 */
extern uint64_t nc_shape_capacity(NcShape shape, double rate);

/*
 * Estimates the number of keys from the number of bits that are set.  Returns
 * infinity if all bits are set.
 */
extern double nc_shape_keys(NcShape shape, uint64_t bits_set);

/* True for a supported false positive rate.  NaN is not one. */
static inline bool
nc_rate_is_valid(double rate)
{
	return rate >= NC_MIN_RATE && rate <= NC_MAX_RATE;
}

static inline bool
nc_capacity_is_valid(int64_t capacity)
{
	return capacity >= 1 && capacity <= NC_MAX_CAPACITY;
}

static inline uint64_t
nc_shape_block_bytes(NcShape shape)
{
	return UINT64_C(1) << (shape.block_shift - 3);
}

static inline uint64_t
nc_shape_bytes(NcShape shape)
{
	return shape.blocks * nc_shape_block_bytes(shape);
}

static inline bool
nc_shape_equal(NcShape a, NcShape b)
{
	return a.blocks == b.blocks && a.block_shift == b.block_shift &&
		   a.probes == b.probes;
}

/*
 * How a hash selects its bits.  This is part of the stored format, and
 * docs/bloom.md specifies it.
 *
 * The hash's high bits pick the block.  Probes come in rounds of eight.  Each
 * round derives a 32-bit seed from the whole hash, and its probe i uses the top
 * bits of seed * NC_PROBE_MULTIPLIER^i.  A round is thus a single vector
 * multiplication.  Each round has a new seed, because 32 bits in all would be
 * too few for very low false positive rates.
 *
 * Both multipliers are from Steele and Vigna's tables of multipliers with good
 * spectral scores.
 */

#define NC_ROUND_PROBES 8
#define NC_ROUND_MULTIPLIER UINT64_C(0xf1357aea2e62a9c5)
#define NC_PROBE_MULTIPLIER UINT32_C(0x93d765dd)

#define NC_CACHE_LINE 64

/* How many keys a batch prefetches ahead of the one it works on. */
#define NC_LOOKAHEAD 64

/*
 * Prefetches a block of the smallest size.  Inside a datum, a block is not
 * aligned and straddles two cache lines.
 */
static inline void
nc_prefetch_block(const void *block)
{
	__builtin_prefetch(block);
	if ((uintptr_t) block % NC_CACHE_LINE != 0)
		__builtin_prefetch((const char *) block + NC_CACHE_LINE - 1);
}

/* The state of generating one key's bit positions. */
typedef struct NcProbe
{
	uint64_t round;
	uint32_t seed;
} NcProbe;

/*
 * Returns a hash's block as floor(hash * blocks / 2^64), which works for any
 * number of blocks.
 */
static inline uint64_t
nc_probe_block(NcShape shape, uint64_t hash)
{
#ifdef __SIZEOF_INT128__
	return (uint64_t) (((__uint128_t) hash * shape.blocks) >> 64);
#else
	uint64_t low = (uint32_t) hash, high = hash >> 32;
	uint64_t blocks_low = (uint32_t) shape.blocks;
	uint64_t blocks_high = shape.blocks >> 32;
	uint64_t middle = high * blocks_low + (low * blocks_low >> 32);

	return high * blocks_high + (middle >> 32) +
		   ((low * blocks_high + (uint32_t) middle) >> 32);
#endif
}

static inline NcProbe
nc_probe_start(uint64_t hash)
{
	return (NcProbe){.round = hash};
}

/*
 * Returns the position within the block of probe number i.  Call it with i = 0,
 * 1, 2 and so on.  Two probes may get the same position.
 */
static inline uint32_t
nc_probe_next(NcProbe *probe, NcShape shape, uint32_t i)
{
	if (i % NC_ROUND_PROBES == 0)
	{
		probe->round *= NC_ROUND_MULTIPLIER;
		probe->seed = (uint32_t) (probe->round >> 32);
	}
	else
		probe->seed *= NC_PROBE_MULTIPLIER;
	return probe->seed >> (32 - shape.block_shift);
}

/*
 * filter.c: setting and testing bits.
 */

/* The estimates that nc_filter_count_bits() derives from a filter's bits. */
typedef struct NcBitCount
{
	double keys; /* estimated; infinite once every bit is set */
	double rate; /* false positive rate, given the actual bits */
} NcBitCount;

/* These may run concurrently with nc_filter_add_shared(). */
extern void nc_filter_prefetch(const NcFilter *filter, uint64_t hash);
extern bool nc_filter_contains(const NcFilter *filter, uint64_t hash);
extern void nc_filter_contains_many(const NcFilter *filter,
									const uint64_t *hashes, size_t n,
									bool *found);
extern NcBitCount nc_filter_count_bits(const NcFilter *filter);

/*
 * Adds hashes with atomic operations, and returns how many of them were not in
 * the filter yet.  This is not a memory barrier: the caller's commit or lock
 * release publishes the bits.
 */
extern size_t nc_filter_add_shared(const NcFilter *filter,
								   const uint64_t *hashes, size_t n);

/*
 * These need exclusive access to the filter that they change.  "into" and
 * "other" must have the same shape.
 */
extern void nc_filter_add(const NcFilter *filter, uint64_t hash);
extern void nc_filter_add_many(const NcFilter *filter, const uint64_t *hashes,
							   size_t n);
extern void nc_filter_union(const NcFilter *into, const NcFilter *other);
extern void nc_filter_intersect(const NcFilter *into, const NcFilter *other);

/*
 * counting.c: a filter from which keys can be removed.  It has a 4-bit counter
 * in place of each bit.
 *
 * The shape and the positions are the same as for a plain filter, and the data
 * takes NC_COUNTER_BITS * nc_shape_bytes() bytes.  Any number of processes may
 * call these functions concurrently.  None of them is a memory barrier.
 */

#define NC_COUNTER_BITS 4

extern bool nc_counting_contains(const NcFilter *filter, uint64_t hash);

/* Adds hashes, and returns how many of them raised some counter from zero. */
extern size_t nc_counting_add(const NcFilter *filter, const uint64_t *hashes,
							  size_t n);

/*
 * Removes hashes, and returns how many of them brought some counter to zero.
 * Each removal must correspond to a completed add to the same filter, or else
 * other keys will be reported absent.
 */
extern size_t nc_counting_remove(const NcFilter *filter, const uint64_t *hashes,
								 size_t n);

/*
 * Computes "bytes" bytes of the equivalent plain filter, from "first_byte" on,
 * and writes them to the start of "bits".
 */
extern void nc_counting_to_bits(const NcFilter *counters, void *bits,
								uint64_t first_byte, uint64_t bytes);

/*
 * format.c: the stored form, a header and then the bits, as docs/bloom.md
 * specifies it.
 */

/* After a varlena's 4-byte length word, this header leaves the bits aligned. */
#define NC_HEADER_BYTES 28

/*
 * The limit on the size of a stored filter's bits.  It keeps the text form
 * below 2^29 bytes, the longest literal that the server's lexer accepts, so
 * that every kind of dump can be restored.
 */
#define NC_MAX_STORED_BYTES 250000000

typedef struct NcHeader
{
	NcShape shape;
	uint64_t capacity; /* with "rate", what the shape was chosen for */
	double rate;
} NcHeader;

typedef enum NcFormatStatus
{
	NC_FORMAT_OK,
	NC_FORMAT_NOT_HEX,
	NC_FORMAT_BAD_MAGIC,
	NC_FORMAT_UNKNOWN_VERSION,
	NC_FORMAT_UNKNOWN_HASH,
	NC_FORMAT_BAD_SHAPE,
	NC_FORMAT_BAD_CAPACITY,
	NC_FORMAT_BAD_RATE,
	NC_FORMAT_TOO_LARGE,
	NC_FORMAT_TRUNCATED,
	NC_FORMAT_PADDED
} NcFormatStatus;

extern void nc_format_write(const NcHeader *header, uint8_t *bytes);

/*
 * Validates a stored value whose total size is "length", and fills in *header.
 * Only the header is read, so "bytes" need not hold the rest.
 */
extern NcFormatStatus nc_format_read(const uint8_t *bytes, size_t length,
									 NcHeader *header);

/*
 * Decodes the text form, which is hexadecimal digits with an optional bytea
 * prefix, and white space anywhere.  Stores at most "room" bytes, and sets
 * *length to the full decoded length.
 */
extern NcFormatStatus nc_format_unhex(const char *text, uint8_t *bytes,
									  size_t room, size_t *length);

#endif

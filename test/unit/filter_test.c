/*
 * filter_test.c
 *		Every path sets and tests the bits that docs/bloom.md specifies.
 */
#include "core/filter.h"
#include "unit.h"

#define KEYS 2000

static uint64_t *hashes; /* KEYS to add, then KEYS not to */

/* The specification, with none of the filter's code. */
static uint64_t
specified_bit(NcShape shape, uint64_t hash, uint32_t i)
{
	uint64_t block = (uint64_t) (((__uint128_t) hash * shape.blocks) >> 64);
	uint32_t seed;

	for (uint32_t round = 0; round <= i / 8; round++)
		hash *= 0xf1357aea2e62a9c5;
	seed = (uint32_t) (hash >> 32);
	for (uint32_t step = 0; step < i % 8; step++)
		seed *= 0x93d765dd;
	return (block << shape.block_shift) + (seed >> (32 - shape.block_shift));
}

static bool
specified_contains(NcFilter filter, uint64_t hash)
{
	for (uint32_t i = 0; i < filter.shape.probes; i++)
	{
		uint64_t bit = specified_bit(filter.shape, hash, i);

		if ((((uint8_t *) filter.data)[bit / 8] >> bit % 8 & 1) == 0)
			return false;
	}
	return true;
}

static void
specified_add(NcFilter filter, uint64_t hash)
{
	for (uint32_t i = 0; i < filter.shape.probes; i++)
	{
		uint64_t bit = specified_bit(filter.shape, hash, i);

		((uint8_t *) filter.data)[bit / 8] |= 1 << bit % 8;
	}
}

static bool
adds_as_specified(NcShape shape)
{
	NcFilter model = new_filter(shape), single = new_filter(shape);
	NcFilter batch = new_filter(shape), shared = new_filter(shape);
	size_t fresh = 0;
	bool same;

	for (size_t i = 0; i < KEYS; i++)
	{
		fresh += !specified_contains(model, hashes[i]);
		specified_add(model, hashes[i]);
		nc_filter_add(&single, hashes[i]);
	}
	nc_filter_add_many(&batch, hashes, KEYS);
	same = nc_filter_add_shared(&shared, hashes, KEYS) == fresh &&
		   nc_filter_add_shared(&shared, hashes, KEYS) == 0 &&
		   same_bits(model, single) && same_bits(model, batch) &&
		   same_bits(model, shared);
	free_filter(model);
	free_filter(single);
	free_filter(batch);
	free_filter(shared);
	return same;
}

/* Aligned as a datum is, and exactly sized for the sanitizer's sake. */
static bool
probes_as_specified(NcShape shape)
{
	char *memory = calloc(1, 8 + nc_shape_bytes(shape));
	NcFilter filter = {shape, memory + 8};
	bool found[2 * KEYS];
	size_t maybes = 0;
	bool same = true;

	for (size_t i = 0; i < KEYS; i++)
		specified_add(filter, hashes[i]);
	nc_filter_contains_many(&filter, hashes, LENGTH(found), found);
	for (size_t i = 0; i < LENGTH(found); i++)
	{
		nc_filter_prefetch(&filter, hashes[i]);
		same &= found[i] == specified_contains(filter, hashes[i]) &&
				found[i] == nc_filter_contains(&filter, hashes[i]);
		maybes += found[i];
	}
	free(memory);
	return same && maybes >= KEYS && maybes < LENGTH(found);
}

/* These shapes take both the vector path and the portable one. */
static void
test_every_shape(void)
{
	for (uint32_t shift = NC_MIN_BLOCK_SHIFT; shift <= NC_MAX_BLOCK_SHIFT;
		 shift++)
	{
		bool adds = true, probes = true;

		for (uint32_t k = 1; k <= NC_MAX_PROBES; k++)
		{
			/* So full that many free keys lack just one bit. */
			NcShape shape = {(KEYS * k / 2 >> shift) + 1, shift, k};

			adds &= adds_as_specified(shape);
			probes &= probes_as_specified(shape);
		}
		check(adds, "adding, with blocks of %u bits", 1U << shift);
		check(probes, "probing, with blocks of %u bits", 1U << shift);
	}
}

static void
test_batch_lengths(void)
{
	bool exact = true;

	for (size_t n = 0; n <= 3 * NC_LOOKAHEAD; n++)
	{
		NcFilter filter = new_filter(nc_shape_for(KEYS, 0.01));
		uint64_t *batch = memcpy(malloc(8 * n + 1), hashes, 8 * n);
		bool found[3 * NC_LOOKAHEAD + 1] = {0};

		nc_filter_add_many(&filter, batch, n);
		nc_filter_contains_many(&filter, batch, n, found);
		for (size_t i = 0; i < LENGTH(found); i++)
			exact &= found[i] == (i < n) &&
					 nc_filter_contains(&filter, hashes[i]) == (i < n);
		free(batch);
		free_filter(filter);
	}
	check(exact, "a batch of any length covers its keys and no others");
}

static void
test_union_and_intersection(void)
{
	NcShape shape = nc_shape_for(KEYS, 0.001);
	NcFilter whole = new_filter(shape), united = new_filter(shape);
	NcFilter left = new_filter(shape), right = new_filter(shape);
	size_t common = 0, others = 0;

	nc_filter_add_many(&whole, hashes, 1500);
	nc_filter_add_many(&left, hashes, 1000);
	nc_filter_add_many(&right, hashes + 500, 1000);
	nc_filter_union(&united, &left);
	nc_filter_union(&united, &right);
	check(same_bits(united, whole), "the union of the parts is the whole");

	nc_filter_intersect(&left, &right);
	for (size_t i = 0; i < 1500; i++)
		*(i / 500 == 1 ? &common : &others) +=
			nc_filter_contains(&left, hashes[i]);
	check(common == 500 && others < 5, "an intersection keeps the common keys");
}

/* The mapping is sparse, so this touches a few megabytes of its 6 GB. */
static void
test_large_filter(void)
{
	NcFilter filter = new_filter(nc_shape_for(5000000000, 0.01));
	uint64_t ends[] = {0, UINT64_MAX};
	size_t found = 0, past_4gb = 0;

	nc_filter_add_shared(&filter, hashes, KEYS);
	nc_filter_add_many(&filter, ends, LENGTH(ends));
	for (size_t i = 0; i < KEYS; i++)
	{
		found += specified_contains(filter, hashes[i]) &&
				 nc_filter_contains(&filter, hashes[i]) &&
				 !nc_filter_contains(&filter, hashes[KEYS + i]);
		past_4gb += specified_bit(filter.shape, hashes[i], 0) / 8 > UINT32_MAX;
	}
	check(found == KEYS && past_4gb > KEYS / 4, "a filter past 2^32 bytes");
	check(specified_contains(filter, 0) &&
			  specified_contains(filter, UINT64_MAX),
		  "its first and last blocks");
	free_filter(filter);
}

static NcFilter contended;

/*
 * Each process owns every PROCESSES-th bit of one block, and sets and clears
 * them over and over.  An add that is not atomic soon undoes another's work.
 */
static bool
set_own_bits(int process)
{
	bool kept = true;

	for (uint64_t n = 0; n < 8000000; n++)
	{
		uint64_t hash = nth_hash(n);
		uint64_t bit = specified_bit(contended.shape, hash, 0);

		if (bit % PROCESSES != (uint64_t) process)
			continue;
		kept &= nc_filter_add_shared(&contended, &hash, 1) == 1 &&
				nc_filter_contains(&contended, hash);
		__atomic_fetch_and((uint8_t *) contended.data + bit / 8,
						   ~(1 << bit % 8), __ATOMIC_SEQ_CST);
	}
	return kept;
}

static bool
add_own_share(int process)
{
	for (size_t i = process; i < KEYS / 10; i += PROCESSES)
		nc_filter_add_shared(&contended, hashes + 10 * i, 10);
	return true;
}

static void
test_concurrency(void)
{
	NcFilter alone = new_filter(nc_shape_for(KEYS, 0.01));

	contended = new_filter((NcShape){1, NC_MIN_BLOCK_SHIFT, 1});
	check(in_processes(set_own_bits), "contending processes lose no bit");

	contended = new_filter(alone.shape);
	nc_filter_add_many(&alone, hashes, KEYS);
	check(in_processes(add_own_share) && same_bits(alone, contended),
		  "several processes build the filter that one would");
}

int
main(void)
{
	hashes = new_hashes((size_t) 2 * KEYS);
	test_every_shape();
	test_batch_lengths();
	test_union_and_intersection();
	test_large_filter();
	test_concurrency();
	return done_testing();
}

/*
 * counting_test.c
 *		Removing keys frees them, and never frees another.
 */
#include "core/filter.h"
#include "unit.h"

#define KEYS 20000

static uint64_t *hashes;

static NcFilter
new_counters(NcShape shape)
{
	return (NcFilter){shape, map(NC_COUNTER_BITS * nc_shape_bytes(shape))};
}

static size_t
count_found(NcFilter counters, const uint64_t *keys, size_t n)
{
	size_t found = 0;

	for (size_t i = 0; i < n; i++)
		found += nc_counting_contains(&counters, keys[i]);
	return found;
}

/* Whether the counters stand for the plain filter of exactly these keys. */
static bool
holds_exactly(NcFilter counters, const uint64_t *keys, size_t n)
{
	NcFilter plain = new_filter(counters.shape);
	NcFilter converted = new_filter(counters.shape);
	uint64_t bytes = nc_shape_bytes(counters.shape);
	bool same;

	nc_filter_add_many(&plain, keys, n);
	memset(converted.data, 0x55, bytes);
	nc_counting_to_bits(&counters, (char *) converted.data + 13, 13,
						bytes - 13);
	nc_counting_to_bits(&counters, converted.data, 0, 13);
	same = same_bits(plain, converted);
	for (size_t i = 0; i < KEYS; i++)
		same &= nc_counting_contains(&counters, hashes[i]) ==
				nc_filter_contains(&plain, hashes[i]);
	free_filter(plain);
	free_filter(converted);
	return same;
}

static void
test_add_and_remove(double rate)
{
	NcFilter counters = new_counters(nc_shape_for(KEYS, rate));
	NcFilter plain = new_filter(counters.shape);

	check(nc_counting_add(&counters, hashes, KEYS) ==
				  nc_filter_add_shared(&plain, hashes, KEYS) &&
			  holds_exactly(counters, hashes, KEYS),
		  "at %g, counters match the plain filter", rate);
	nc_counting_remove(&counters, hashes + KEYS / 2, KEYS / 2);
	check(holds_exactly(counters, hashes, KEYS / 2),
		  "and do so after half the keys leave");
	nc_counting_remove(&counters, hashes, KEYS / 2);
	check(holds_exactly(counters, hashes, 0), "and after all have left");
}

static void
test_one_key(void)
{
	NcShape shape = nc_shape_for(KEYS, 0.01);
	NcFilter counters = new_counters(shape);
	bool exact = true;

	check(nc_counting_remove(&counters, hashes, 100) == 0 &&
			  holds_exactly(counters, hashes, 0),
		  "a counter at zero does not wrap");

	for (int i = 1; i <= 14; i++)
		exact &= nc_counting_add(&counters, hashes, 1) == (i == 1);
	for (int i = 14; i >= 1; i--)
		exact &= nc_counting_contains(&counters, hashes[0]) &&
				 nc_counting_remove(&counters, hashes, 1) == (i == 1);
	check(exact && holds_exactly(counters, hashes, 0),
		  "a key added 14 times goes with the 14th removal");

	for (int i = 0; i < 40; i++)
		nc_counting_add(&counters, hashes, 1);
	check(holds_exactly(counters, hashes, 1),
		  "a full counter spares its neighbour");
	for (int i = 0; i < 39; i++)
		nc_counting_remove(&counters, hashes, 1);
	check(holds_exactly(counters, hashes, 1), "and never comes down");
}

/* So crowded that about half the counters saturate. */
static void
test_overfull(void)
{
	NcFilter counters = new_counters((NcShape){16, NC_MIN_BLOCK_SHIFT, 6});

	nc_counting_add(&counters, hashes, KEYS);
	nc_counting_remove(&counters, hashes + 500, KEYS - 500);
	check(count_found(counters, hashes, 500) == 500 &&
			  count_found(counters, hashes + 500, KEYS - 500) < KEYS / 4,
		  "an overfull filter frees most keys that left, and no other");
}

static void
test_large_filter(void)
{
	NcFilter counters = new_counters(nc_shape_for(1000000000, 0.01));
	uint64_t last = UINT64_MAX;
	uint64_t bytes = nc_shape_bytes(counters.shape);
	NcFilter plain = new_filter(counters.shape);

	nc_counting_add(&counters, &last, 1);
	nc_counting_to_bits(&counters, (char *) plain.data + bytes - 64, bytes - 64,
						64);
	check(nc_counting_contains(&counters, last) &&
			  nc_filter_contains(&plain, last),
		  "counters past 2^32 bytes");
}

#define RESIDENTS 30
#define VISITORS 10

static NcFilter contended;

static bool
come_and_go(int process)
{
	const uint64_t *own = hashes + RESIDENTS + (size_t) process * VISITORS;
	bool kept = true;

	for (int i = 0; i < 30000; i++)
	{
		nc_counting_add(&contended, own, VISITORS);
		kept &= count_found(contended, own, VISITORS) == VISITORS &&
				nc_counting_contains(&contended, hashes[i % RESIDENTS]);
		nc_counting_remove(&contended, own, VISITORS);
	}
	return kept;
}

static void
test_concurrency(void)
{
	contended = new_counters((NcShape){1, NC_MIN_BLOCK_SHIFT, 6});
	nc_counting_add(&contended, hashes, RESIDENTS);
	check(in_processes(come_and_go), "contending processes never miss a key");
	check(holds_exactly(contended, hashes, RESIDENTS), "and lose no count");
}

int
main(void)
{
	hashes = new_hashes(KEYS);
	test_add_and_remove(0.1);
	test_add_and_remove(0.01);
	test_add_and_remove(NC_MIN_RATE);
	test_one_key();
	test_overfull();
	test_large_filter();
	test_concurrency();
	return done_testing();
}

/*
 * filter.c
 *		The filter alone, beside libbloom at the same rate, and beside
 *		Boost.Bloom at the same size if that is linked in.
 *
 *		cc -O2 -Isrc bench/filter.c src/core/{filter,shape}.c -lbloom -lm
 *		./filter KEYS [--no-libbloom]
 *
 * The contenders take turns on each slice of keys, so a busy moment slows them
 * all, and a ratio is the median over the slices.  The keys are hashed
 * beforehand, but for libbloom, which takes no hashes.  Times include neither
 * that nor the first touch of a page.
 */
#include <bloom.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "boost.h"
#include "core/filter.h"
#include "core/hash.h"

#define RATE 0.01
#define SLICE 100000
#define PAGE 4096
#define BATCH 1000
#define FILTERS 4
#define FREE_KEYS 20000000
#define MAX_LIBBLOOM_KEYS 200000000 /* it counts bits in an int */

typedef struct Key
{
	char text[15];
	uint8_t length;
} Key;

/* Works on at most BATCH keys, and returns how many it found. */
typedef size_t (*Work)(const Key *keys, const uint64_t *hashes, size_t n);

typedef struct Contender
{
	const char *name;
	Work work;
	uint64_t found;
} Contender;

static NcFilter private_filter;
static NcFilter shared_filter;
static struct bloom libbloom;

/* These are at NULL in a program that was built without boost.cpp. */
#pragma weak boost_block
#pragma weak boost_multiblock

static void *
allocate(size_t bytes)
{
	void *memory;

	if (posix_memalign(&memory, PAGE, bytes) != 0)
	{
		fprintf(stderr, "could not allocate %zu bytes\n", bytes);
		exit(1);
	}
	return memory;
}

/*
 * Makes zeroed memory for each filter.  Its pages are touched in turn,
 * since those that the kernel hands out later can be much slower to reach.
 */
static void
allocate_alike(size_t bytes, char *areas[FILTERS])
{
	for (int i = 0; i < FILTERS; i++)
		areas[i] = allocate(bytes + PAGE);
	for (size_t at = 0; at < bytes; at += PAGE)
		for (int i = 0; i < FILTERS; i++)
			explicit_bzero(areas[i] + at, PAGE);
}

static double
nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double) now.tv_sec * 1e9 + (double) now.tv_nsec;
}

static int
compare_doubles(const void *a, const void *b)
{
	double x = *(const double *) a, y = *(const double *) b;

	return (x > y) - (x < y);
}

static double
median(double *values, size_t n)
{
	qsort(values, n, sizeof(double), compare_doubles);
	return values[n / 2];
}

/* A different name for each number: "user" and its digits in base 26. */
static Key
make_key(uint64_t number)
{
	Key key = {"user", 4};

	do
		key.text[key.length++] = (char) ('a' + number % 26);
	while ((number /= 26) > 0);
	return key;
}

static size_t
add_libbloom(const Key *keys, const uint64_t *hashes, size_t n)
{
	for (size_t i = 0; i < n; i++)
		bloom_add(&libbloom, keys[i].text, keys[i].length);
	return 0;
}

static size_t
add_block(const Key *keys, const uint64_t *hashes, size_t n)
{
	boost_block.add(hashes, n);
	return 0;
}

static size_t
add_multiblock(const Key *keys, const uint64_t *hashes, size_t n)
{
	boost_multiblock.add(hashes, n);
	return 0;
}

static size_t
add_batched(const Key *keys, const uint64_t *hashes, size_t n)
{
	nc_filter_add_many(&private_filter, hashes, n);
	return 0;
}

static size_t
add_atomic(const Key *keys, const uint64_t *hashes, size_t n)
{
	return n - nc_filter_add_shared(&shared_filter, hashes, n);
}

static size_t
probe_libbloom(const Key *keys, const uint64_t *hashes, size_t n)
{
	size_t found = 0;

	for (size_t i = 0; i < n; i++)
		found += bloom_check(&libbloom, keys[i].text, keys[i].length);
	return found;
}

static size_t
probe_block(const Key *keys, const uint64_t *hashes, size_t n)
{
	return boost_block.count_found(hashes, n);
}

static size_t
probe_multiblock(const Key *keys, const uint64_t *hashes, size_t n)
{
	return boost_multiblock.count_found(hashes, n);
}

static size_t
probe_batched(const Key *keys, const uint64_t *hashes, size_t n)
{
	bool answers[BATCH];
	size_t found = 0;

	nc_filter_contains_many(&private_filter, hashes, n, answers);

	/* Eight at a time, or counting would cost a good part of what probing does.
	 */
	memset(answers + n, 0, BATCH - n);
	for (size_t i = 0; i < BATCH; i += sizeof(uint64_t))
	{
		uint64_t eight;

		memcpy(&eight, answers + i, sizeof(eight));
		found += eight * UINT64_C(0x0101010101010101) >> 56;
	}
	return found;
}

/* On the other filter, whose blocks the batch has not just brought to cache. */
static size_t
probe_singly(const Key *keys, const uint64_t *hashes, size_t n)
{
	size_t found = 0;

	for (size_t i = 0; i < n; i++)
		found += nc_filter_contains(&shared_filter, hashes[i]);
	return found;
}

/* The rivals come first. */
enum
{
	LIBBLOOM,
	BLOCK,
	MULTIBLOCK,
	BATCHED,
	OTHER,
	CONTENDERS
};

static bool absent[CONTENDERS];

static double
time_per_key(Contender *contender, const Key *keys, const uint64_t *hashes,
			 size_t n)
{
	double start = nanoseconds();

	for (size_t i = 0; i < n; i += BATCH)
		contender->found += contender->work(keys + i, hashes + i,
											n - i < BATCH ? n - i : BATCH);
	return (nanoseconds() - start) / (double) n;
}

static void
race(const char *task, Contender *contenders, uint64_t first, uint64_t count)
{
	static Key keys[SLICE];
	static uint64_t hashes[SLICE];
	size_t slices = (count + SLICE - 1) / SLICE;
	double(*times)[CONTENDERS] = allocate(slices * sizeof(*times));
	double *column = allocate(slices * sizeof(double));

	for (size_t slice = 0; slice < slices; slice++)
	{
		uint64_t done = slice * SLICE;
		size_t n = count - done < SLICE ? count - done : SLICE;

		for (size_t i = 0; i < n; i++)
		{
			keys[i] = make_key(first + done + i);
			hashes[i] = nc_hash(keys[i].text, keys[i].length);
		}
		for (size_t turn = 0; turn < CONTENDERS; turn++)
		{
			size_t c = (slice + turn) % CONTENDERS;

			if (!absent[c])
				times[slice][c] = time_per_key(&contenders[c], keys, hashes, n);
		}
	}

	for (int c = 0; c < CONTENDERS; c++)
	{
		if (absent[c])
			continue;
		for (size_t slice = 0; slice < slices; slice++)
			column[slice] = times[slice][c];
		printf("%-12s %-20s %7.1f ns a key", task, contenders[c].name,
			   median(column, slices));
		for (int rival = 0; rival < BATCHED && c >= BATCHED; rival++)
		{
			if (absent[rival])
				continue;
			for (size_t slice = 0; slice < slices; slice++)
				column[slice] = times[slice][rival] / times[slice][c];
			printf("  %5.2fx %s", median(column, slices),
				   contenders[rival].name);
		}
		printf("\n");
	}
	free(times);
	free(column);
}

static void
report(const char *name, uint64_t keys, uint64_t bytes, uint64_t held_found,
	   uint64_t free_found)
{
	printf("%-10s %11" PRIu64
		   " bytes, %.2f bits a key, %.4f%% false positives, %" PRIu64
		   " misses\n",
		   name, bytes, 8 * (double) bytes / (double) keys,
		   100 * (double) free_found / FREE_KEYS, keys - held_found);
}

int
main(int argc, char **argv)
{
	Contender adding[] = {{"libbloom", add_libbloom, 0},
						  {"block", add_block, 0},
						  {"multiblock", add_multiblock, 0},
						  {"namecheck, batched", add_batched, 0},
						  {"namecheck, atomic", add_atomic, 0}};
	Contender held[] = {{"libbloom", probe_libbloom, 0},
						{"block", probe_block, 0},
						{"multiblock", probe_multiblock, 0},
						{"namecheck, batched", probe_batched, 0},
						{"namecheck, singly", probe_singly, 0}};
	Contender unheld[] = {held[LIBBLOOM], held[BLOCK], held[MULTIBLOCK],
						  held[BATCHED], held[OTHER]};
	char *end = NULL;
	uint64_t keys = argc > 1 ? strtoull(argv[1], &end, 10) : 0;
	NcShape shape;
	char *areas[FILTERS];

	absent[LIBBLOOM] = argc != 2;
	absent[BLOCK] = absent[MULTIBLOCK] = &boost_block == NULL;
	if (keys < 1000 || keys > NC_MAX_CAPACITY || *end != '\0' || argc > 3 ||
		(argc == 3 && strcmp(argv[2], "--no-libbloom") != 0))
	{
		fprintf(
			stderr,
			"usage: %s KEYS [--no-libbloom]\nKEYS is a whole number from 1000 up.\n",
			argv[0]);
		return 2;
	}
	if (!absent[LIBBLOOM])
	{
		if (keys > MAX_LIBBLOOM_KEYS ||
			bloom_init(&libbloom, (int) keys, RATE) != 0)
		{
			fprintf(stderr,
					"libbloom cannot hold that many keys; add --no-libbloom\n");
			return 2;
		}
		bloom_reset(&libbloom);
	}
	shape = nc_shape_for(keys, RATE);
	allocate_alike(nc_shape_bytes(shape), areas);
	private_filter = (NcFilter){shape, areas[0]};
	shared_filter = (NcFilter){shape, areas[1]};
	if (!absent[BLOCK])
	{
		boost_block.create(areas[2], nc_shape_bytes(shape));
		boost_multiblock.create(areas[3], nc_shape_bytes(shape));
	}

	printf("%" PRIu64 " keys at a target rate of %g%%\n\n", keys, 100 * RATE);
	race("add", adding, 0, keys);
	race("probe held", held, 0, keys);
	race("probe free", unheld, keys, FREE_KEYS);
	printf("\n");
	if (!absent[LIBBLOOM])
		report("libbloom", keys, libbloom.bytes, held[LIBBLOOM].found,
			   unheld[LIBBLOOM].found);
	for (int c = BLOCK; c <= MULTIBLOCK && !absent[c]; c++)
		report(held[c].name, keys, nc_shape_bytes(shape), held[c].found,
			   unheld[c].found);
	report("namecheck", keys, nc_shape_bytes(shape), held[BATCHED].found,
		   unheld[BATCHED].found);
	return held[BATCHED].found == keys && held[OTHER].found == keys ? 0 : 1;
}

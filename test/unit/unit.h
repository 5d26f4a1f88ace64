/*
 * unit.h
 *		What the unit tests share: TAP output, seeded keys and memory.
 */
#ifndef NC_TEST_UNIT_H
#define NC_TEST_UNIT_H

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/filter.h"
#include "core/hash.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define PROCESSES 4

static int checks_run;
static int checks_failed;

static inline __attribute__((format(printf, 2, 3))) void
check(bool passed, const char *format, ...)
{
	va_list arguments;

	checks_failed += !passed;
	printf("%s %d - ", passed ? "ok" : "not ok", ++checks_run);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	printf("\n");
}

static inline int
done_testing(void)
{
	printf("1..%d\n", checks_run);
	return checks_failed > 0;
}

static inline _Noreturn void
bail_out(const char *what)
{
	perror(what);
	exit(1);
}

/* Zeroed, shared with child processes, and backed only where it is touched. */
static inline void *
map(size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
						MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		bail_out("mmap");
	return memory;
}

static inline NcFilter
new_filter(NcShape shape)
{
	return (NcFilter){shape, map(nc_shape_bytes(shape))};
}

static inline void
free_filter(NcFilter filter)
{
	munmap(filter.data, nc_shape_bytes(filter.shape));
}

static inline bool
same_bits(NcFilter a, NcFilter b)
{
	return memcmp(a.data, b.data, nc_shape_bytes(a.shape)) == 0;
}

/* The tests' random numbers: the nth is the same in every run. */
static inline uint64_t
nth_hash(uint64_t n)
{
	return nc_hash(&n, sizeof(n));
}

static inline uint64_t *
new_hashes(size_t count)
{
	uint64_t *hashes = map(count * sizeof(uint64_t));

	for (size_t i = 0; i < count; i++)
		hashes[i] = nth_hash(i);
	return hashes;
}

/* Runs work(0), work(1)... in PROCESSES processes; true if all succeed. */
static inline bool
in_processes(bool (*work)(int))
{
	bool all = true;
	int status;

	for (int i = 0; i < PROCESSES; i++)
	{
		pid_t child = fork();

		if (child < 0)
			bail_out("fork");
		if (child == 0)
			_exit(!work(i));
	}
	while (wait(&status) > 0)
		all &= status == 0;
	return all;
}

#endif

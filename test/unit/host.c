/*
 * host.c
 *		A host for the core in tests, fuzz targets and WebAssembly.
 *
 * Each allocation is a malloc() of its exact size, so that ASan sees overruns.
 * They are linked in a list, so that host_reset() can free them all.
 */
#include <stdlib.h>

#include "host.h"

typedef struct Chunk
{
	_Alignas(16) struct Chunk *next;
	struct Chunk *previous;
} Chunk;

static Chunk chunks = {&chunks, &chunks};

Host host;

static void
unlink_chunk(Chunk *chunk)
{
	chunk->previous->next = chunk->next;
	chunk->next->previous = chunk->previous;
}

void *
nc_host_realloc(void *memory, size_t size)
{
	Chunk *chunk = memory != NULL ? (Chunk *) memory - 1 : NULL;

	if (chunk != NULL)
		unlink_chunk(chunk);
	chunk = realloc(chunk, sizeof(Chunk) + size);
	if (chunk == NULL)
		abort();
	*chunk = (Chunk){chunks.next, &chunks};
	chunks.next->previous = chunk;
	chunks.next = chunk;
	return chunk + 1;
}

void
nc_host_free(void *memory)
{
	unlink_chunk((Chunk *) memory - 1);
	free((Chunk *) memory - 1);
}

void
host_reset(void)
{
	for (Chunk *chunk = chunks.next, *next; chunk != &chunks; chunk = next)
	{
		next = chunk->next;
		free(chunk);
	}
	chunks = (Chunk){&chunks, &chunks};
}

void
nc_host_raise(NcError error, const char *message, const char *hint)
{
	(void) error;
	(void) hint;
	if (host.on_error != NULL)
		host.on_error(message);
	abort();
}

void
nc_host_check_interrupts(void)
{
	if (host.checks_until_cancel > 0 && --host.checks_until_cancel == 0)
		nc_host_raise(NC_LIMIT_EXCEEDED, "cancelled", "");
}

int64_t
nc_host_now(void)
{
	return host.now;
}

const NcEncoding *
nc_host_encoding(void)
{
	return host.encoding;
}

bool
nc_host_shows_unicode(void)
{
	return true;
}

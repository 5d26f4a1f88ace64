/*
 * host.c
 *		The host functions for a client: memory, errors and the reply.
 *
 * Whatever a call allocates is freed when the next call begins, unless the call
 * keeps all of it with nc_pool_keep().  So an error can abandon a call at any
 * point without leaking memory.
 */
#include <stdlib.h>

#include "core/client/local.h"

/* This reply is a constant, since there is no memory to build it in. */
#define OUT_OF_MEMORY                                                          \
	"{\"code\":\"53200\",\"message\":\"out of memory\",\"hint\":\"Allow the process more memory, or use a smaller policy or no mirror.\"}"

/* The allocations of the current call. */
static NcPool scratch = {&scratch, &scratch};

NcName nc_reply = {"", 0};
const NcDocument *nc_being_read;

#ifdef __wasm__

/*
 * A trap does not reset the stack pointer for the stack that C keeps in the
 * module's memory.  So we note its initial value, and restore that before we
 * trap.
 */
__asm__(".globaltype __stack_pointer, i32");
static void *empty_stack;

static __attribute__((constructor)) void
note_empty_stack(void)
{
	__asm__ volatile("global.get __stack_pointer\nlocal.set %0"
					 : "=r"(empty_stack));
}

static _Noreturn void
abandon_call(void)
{
	__asm__ volatile("local.get %0\nglobal.set __stack_pointer"
					 :
					 : "r"(empty_stack));
	__builtin_trap();
}

/*
 * Like calloc(), but clears only reused memory.  wasi-libc's calloc() also
 * clears fresh pages, which takes a second for a gigabyte.
 */
static void *
allocate_zeros(size_t size)
{
	uint64_t old_end = (uint64_t) __builtin_wasm_memory_size(0) * 65536;
	char *memory = malloc(size);

	if (memory != NULL && (uintptr_t) memory < old_end)
		memset(memory, 0, NC_MIN(size, old_end - (uintptr_t) memory));
	return memory;
}

#else

jmp_buf nc_on_failure;

static _Noreturn void
abandon_call(void)
{
	longjmp(nc_on_failure, 1);
}

static void *
allocate_zeros(size_t size)
{
	return calloc(size, 1);
}

#endif

static void *
require_memory(void *memory)
{
	if (memory != NULL)
		return memory;
	nc_reply = nc_name_of_string(OUT_OF_MEMORY);
	abandon_call();
}

/* Allocates zeroed memory that the caller must free(). */
void *
nc_alloc_lasting(uint64_t size)
{
	return require_memory(size < SIZE_MAX ? allocate_zeros(NC_MAX(size, 1)) :
											NULL);
}

/* Makes a link's neighbours in the list point to the link. */
static void
attach(NcPool *link)
{
	link->next->previous = link;
	link->previous->next = link;
}

void *
nc_host_realloc(void *memory, size_t size)
{
	NcPool *link = require_memory(
		size > SIZE_MAX - sizeof(NcPool) ?
			NULL :
			realloc(memory != NULL ? (NcPool *) memory - 1 : NULL,
					sizeof(NcPool) + size));

	if (memory == NULL)
		*link = (NcPool){scratch.next, &scratch};
	attach(link);
	return link + 1;
}

void
nc_host_free(void *memory)
{
	NcPool *link = (NcPool *) memory - 1;

	link->previous->next = link->next;
	link->next->previous = link->previous;
	free(link);
}

static void
empty_pool(NcPool *pool)
{
	for (NcPool *link = pool->next, *next; link != pool; link = next)
	{
		next = link->next;
		free(link);
	}
	*pool = (NcPool){pool, pool};
}

/*
 * Moves everything that this call has allocated to a new pool, which lasts
 * until nc_pool_free().
 */
NcPool *
nc_pool_keep(void)
{
	NcPool *pool = nc_alloc_lasting(sizeof(NcPool));

	*pool = scratch.next != &scratch ? scratch : (NcPool){pool, pool};
	attach(pool);
	scratch = (NcPool){&scratch, &scratch};
	return pool;
}

void
nc_pool_free(NcPool *pool)
{
	empty_pool(pool);
	free(pool);
}

/* Frees the previous call's memory, including its reply. */
void
nc_begin_call(void)
{
	empty_pool(&scratch);
	nc_reply = (NcName){"", 0};
	nc_being_read = NULL;
}

/* Abandons the call, and leaves an error in the reply. */
void
nc_fail(const char *sqlstate, const char *message, const char *hint)
{
	NcBuffer *json = nc_json_begin("{}");

	if (nc_being_read != NULL)
		message = nc_document_error(nc_being_read, message);
	nc_json_add_string(json, "code", sqlstate);
	nc_json_add_string(json, "message", message);
	nc_json_add_string(json, "hint", hint);
	nc_reply = nc_buffer_finish(json);
	abandon_call();
}

void
nc_host_raise(NcError error, const char *message, const char *hint)
{
	static const char *const codes[] = {[NC_INVALID_ARGUMENT] = "22023",
										[NC_LIMIT_EXCEEDED] = "54000",
										[NC_STRING_TOO_LONG] = "22001"};

	nc_fail(codes[error], message, hint);
}

/* A client's calls are synchronous, so nothing can cancel one. */
void
nc_host_check_interrupts(void)
{
}

/*
 * The time does not matter to a client.  Entries that expire are matched by the
 * database, and never added to a client's matchers.
 */
int64_t
nc_host_now(void)
{
	return 0;
}

const NcEncoding *
nc_host_encoding(void)
{
	return NULL;
}

bool
nc_host_shows_unicode(void)
{
	return true;
}

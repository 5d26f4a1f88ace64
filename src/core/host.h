/*
 * host.h
 *		Everything that the core needs from the program that it is linked into.
 *
 * The host defines these functions.  src/core_host.c does so for PostgreSQL,
 * and test/unit/host.c is the smallest example.
 *
 * Memory works as with palloc().  The core frees large temporary buffers, but
 * the host must release the rest in bulk once it no longer needs a result.  Any
 * of these functions may leave by longjmp() or the like; the core holds no
 * other resource.  It has static caches, so use it from one thread at a time.
 */
#ifndef NC_CORE_HOST_H
#define NC_CORE_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum NcError
{
	NC_INVALID_ARGUMENT,
	NC_LIMIT_EXCEEDED,
	NC_STRING_TOO_LONG
} NcError;

/* Room for one converted character and a terminating zero. */
#define NC_CONVERTED_BYTES 17

/*
 * An encoding other than UTF-8, in which a host passes and receives all text.
 * A byte below 0x80 must always be that ASCII character.
 *
 * The core works in this encoding directly, because converting whole names
 * would lose the characters that Unicode lacks, and results such as a folded
 * name depend on which characters the encoding has.
 */
typedef struct NcEncoding
{
	/* The length in bytes of the character that starts here. */
	int (*length)(const char *character);

	/* Converts one character to or from UTF-8.  False if it has no mapping. */
	bool (*convert)(const char *character, int length, bool to_utf8,
					char result[NC_CONVERTED_BYTES]);

	/* True if the meaning of bytes beyond ASCII is unknown, as in SQL_ASCII. */
	bool ascii_only;
} NcEncoding;

/* Like realloc(), but never returns NULL, even for a size of 0. */
extern void *nc_host_realloc(void *memory, size_t size);
extern void nc_host_free(void *memory);

/* Abandons the current call into the core. */
extern _Noreturn void nc_host_raise(NcError error, const char *message,
									const char *hint);

/* Long loops call this.  It does not return if the call has been cancelled. */
extern void nc_host_check_interrupts(void);

/* The time, in whatever unit the host gives a wildcard's expiry. */
extern int64_t nc_host_now(void);

/* NULL for UTF-8, which is all that a host other than a database needs. */
extern const NcEncoding *nc_host_encoding(void);

/* False if a message will be converted to an encoding that is not Unicode. */
extern bool nc_host_shows_unicode(void);

#endif

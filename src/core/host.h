/*
 * host.h
 *		The functions that the core needs from the program it is linked into,
 *		which is called the host.
 *
 * src/core_host.c defines them for PostgreSQL, and test/unit/host.c is the
 * smallest example.
 *
 * Memory works as with palloc().  The core frees large temporary buffers, but
 * the host must release all other allocations in bulk once it has used a
 * result.  Any host function may exit by longjmp(), since memory is the only
 * resource that the core holds.  The core has static caches, so only one thread
 * may use it at a time.
 */
#ifndef NC_CORE_HOST_H
#define NC_CORE_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The class of an error, from which the host derives a SQLSTATE. */
typedef enum NcError
{
	NC_INVALID_ARGUMENT,
	NC_LIMIT_EXCEEDED,
	NC_STRING_TOO_LONG
} NcError;

/* Room for one converted character and a terminating zero. */
#define NC_CONVERTED_BYTES 17

/*
 * An encoding other than UTF-8, in which the host passes and receives all text.
 * A byte below 0x80 must always stand for that ASCII character.
 *
 * The core works in this encoding directly.  Converting whole names to UTF-8
 * would lose the characters that Unicode lacks, and results such as a
 * case-folded name depend on which characters the encoding has.
 */
typedef struct NcEncoding
{
	/* Returns the length in bytes of the character at this address. */
	int (*length)(const char *character);

	/*
	 * Converts one character to or from UTF-8.  Returns false if the target
	 * encoding lacks the character.
	 */
	bool (*convert)(const char *character, int length, bool to_utf8,
					char result[NC_CONVERTED_BYTES]);

	/* True if the meaning of bytes beyond ASCII is unknown, as in SQL_ASCII. */
	bool ascii_only;
} NcEncoding;

/* Like realloc(), but never returns NULL, even for a size of 0. */
extern void *nc_host_realloc(void *memory, size_t size);
extern void nc_host_free(void *memory);

/* Reports an error, and abandons the current call into the core. */
extern _Noreturn void nc_host_raise(NcError error, const char *message,
									const char *hint);

/* Called in long loops.  Does not return if the call has been cancelled. */
extern void nc_host_check_interrupts(void);

/* Returns the current time, in the unit of nc_matcher_add()'s "expires_at". */
extern int64_t nc_host_now(void);

/* Returns the encoding of all text, or NULL for UTF-8. */
extern const NcEncoding *nc_host_encoding(void);

/*
 * Returns false if messages will be converted to a non-Unicode encoding before
 * a person sees them.
 */
extern bool nc_host_shows_unicode(void);

#endif

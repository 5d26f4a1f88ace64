/*
 * client.h
 *		The core as Node and Python call it: a policy with no database, and a
 *		mirror.  A binding adds only I/O, a clock and regular expressions.
 *
 * Text is UTF-8, as a pointer and a length in bytes.  It need not be valid or
 * terminated, and is not used after the call.  A result that is not a number is
 * left in the reply, which lasts until the next call.
 *
 * Any function may fail.  It then leaves {"code", "message", "hint"} in the
 * reply, with an SQLSTATE for the code, and returns NC_FAILED, or NULL if it
 * returns a pointer.  WebAssembly has no longjmp(), so there it traps instead
 * of returning.  The instance stays usable.
 *
 * The core has static state, so all calls in a process or an instance must be
 * made under one lock, which is held until the reply has been read.
 */
#ifndef NC_CORE_CLIENT_H
#define NC_CORE_CLIENT_H

#include <stdint.h>

#ifdef __wasm__
#define NC_EXPORT(name) __attribute__((export_name(#name))) name
#define NC_IMPORT(name)                                                        \
	__attribute__((import_module("env"), import_name(#name))) name
#else
#define NC_EXPORT(name) name
#define NC_IMPORT(name) name
#endif

#define NC_FAILED (-1)

/* A policy or a mirror. */
typedef struct NcClient NcClient;

typedef enum NcAnswer
{
	NC_ANSWER_UNKNOWN = 0,	 /* the database must be asked */
	NC_ANSWER_AVAILABLE = 1, /* see nc_client_verdict() for these two */
	NC_ANSWER_TAKEN = 2,
	NC_ANSWER_IN_REPLY = 3
} NcAnswer;

/* What else the caller of a check gave.  These are bits. */
#define NC_WITH_HOLDER 1
#define NC_WITH_CURRENT_NAME 2

/* The number of the application's predicate, for nc_binding_test(). */
#define NC_PREDICATE (-1)

/*
 * The binding defines this.  It returns 1 if the whole name matches that
 * element of the client's "patterns", 0 if not, and -1 if it cannot tell.  It
 * must return normally, and must not call the core.
 */
extern int NC_IMPORT(nc_binding_test)(int test, const char *name, int length);

/* Room for arguments, for a binding that has no pointers of its own. */
extern char *NC_EXPORT(nc_client_buffer)(int size);
extern const char *NC_EXPORT(nc_client_reply)(void);
extern int NC_EXPORT(nc_client_reply_length)(void);

/* Reads a policy document. */
extern NcClient *NC_EXPORT(nc_client_policy)(const char *json, int length);

/* Makes an empty mirror, which spends at most so many bytes on taken names. */
extern NcClient *NC_EXPORT(nc_client_mirror)(int taken_bytes);

extern void NC_EXPORT(nc_client_free)(NcClient *client);

/*
 * Replies with an object that has the "patterns" for nc_binding_test().  For a
 * mirror it also has the description's "conditions", "detail" and "language",
 * the filters' "bytes", how many are "missing", and the names "remembered".
 */
extern int NC_EXPORT(nc_client_info)(NcClient *client);

/*
 * These three return an NcAnswer.  A scope is a JSON object, or empty.  The
 * replies are username_explain()'s object, a name, and a JSON array of names.
 */
extern int NC_EXPORT(nc_client_check)(NcClient *client, const char *name,
									  int name_length, const char *scope,
									  int scope_length, const char *language,
									  int language_length, int flags);
extern int NC_EXPORT(nc_client_normalize)(NcClient *client, const char *name,
										  int name_length);
extern int NC_EXPORT(nc_client_suggest)(NcClient *client, const char *name,
										int name_length, const char *scope,
										int scope_length, const char *language,
										int language_length, int count,
										uint32_t seed);

/* Replies with the verdict for NC_ANSWER_AVAILABLE or NC_ANSWER_TAKEN. */
extern int NC_EXPORT(nc_client_verdict)(int answer, const char *language,
										int language_length);

/*
 * Keeping a mirror current: ask for a request, send it, and feed its result.
 * docs/mirror-protocol.md has the SQL.
 */

typedef enum NcRequest
{
	NC_REQUEST_DESCRIBE = 0,
	NC_REQUEST_READ = 1,
	NC_REQUEST_POLL = 2
} NcRequest;

typedef enum NcProgress
{
	NC_MIRROR_CURRENT = 0, /* it is proved as of when the request was sent */
	NC_MIRROR_LOADING = 1, /* send the next request at once */
	NC_MIRROR_MUST_DOWNLOAD = 2, /* likewise, but after a random wait */
	NC_MIRROR_OTHER_SERVER = 3,	 /* no proof, but no harm; poll again soon */
	NC_MIRROR_WAITING = 4,		 /* try again later; "detail" says why */
	NC_MIRROR_UNSUPPORTED = 5
} NcProgress;

/* Returns an NcRequest, and replies with its arguments as a JSON array. */
extern int NC_EXPORT(nc_mirror_request)(NcClient *client, int poll_is_due);

/* Takes the result of the last request, and returns an NcProgress. */
extern int NC_EXPORT(nc_mirror_feed)(NcClient *client, const char *result,
									 int length);

/*
 * Take a ticket before sending checks to the database, and pass it back with
 * each "remember" that they return.  That gives 1 if the name is remembered.
 */
extern int NC_EXPORT(nc_mirror_ticket)(NcClient *client);
extern int NC_EXPORT(nc_mirror_remember)(NcClient *client, int ticket,
										 const char *token, int length);

/*
 * Leaves a name and its look-alikes to the database, as after a hold.  If this
 * returns 0, stop using the mirror until a later request proves it current.
 */
extern int NC_EXPORT(nc_mirror_doubt)(NcClient *client, const char *name,
									  int name_length, const char *scope,
									  int scope_length);

#endif

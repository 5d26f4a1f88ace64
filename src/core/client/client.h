/*
 * client.h
 *		The core's interface for Node and Python: a policy with no database, and
 *		a mirror.
 *
 * A "binding" is the Node or Python code that calls these functions.  It adds
 * only I/O, a clock and regular expressions.
 *
 * Text is passed as UTF-8, by a pointer and a length in bytes.  It need not be
 * valid or zero-terminated, and is not used after the call returns.  A result
 * that is not a number is left in the "reply", which the binding reads with
 * nc_client_reply() before it makes another call.
 *
 * Any function may fail.  It then leaves {"code", "message", "hint"} in the
 * reply, where the code is a SQLSTATE, and returns NC_FAILED, or NULL if it
 * returns a pointer.  WebAssembly has no longjmp(), so there the function traps
 * instead of returning.  The instance remains usable after such a trap.
 *
 * The core has static state.  So all calls in a process or a WebAssembly
 * instance must be made under one lock, which is held until the reply has been
 * read.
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
	NC_ANSWER_AVAILABLE = 1, /* nc_client_verdict() has the full verdict */
	NC_ANSWER_TAKEN = 2,	 /* likewise */
	NC_ANSWER_IN_REPLY = 3,
	NC_ANSWER_BAD_FORMAT = 4 /* only an argument of nc_client_verdict() */
} NcAnswer;

/*
 * Flags for nc_client_check(): which optional arguments the application gave.
 */
#define NC_WITH_HOLDER 1
#define NC_WITH_CURRENT_NAME 2

/*
 * Passed as "test" to nc_binding_test(), this asks for the application's
 * predicate instead of a pattern.  The predicate stands in for the table's
 * constraints.
 */
#define NC_PREDICATE (-1)

/*
 * The binding defines this function.  It tests a whole name against element
 * number "test" of the client's "patterns".  It returns 1 for a match, 0 for no
 * match, and -1 if it cannot tell.  It must return normally, and must not call
 * the core.
 */
extern int NC_IMPORT(nc_binding_test)(int test, const char *name, int length);

/*
 * Returns room for arguments in the core's memory, which JavaScript needs
 * because it has no pointers of its own.
 */
extern char *NC_EXPORT(nc_client_buffer)(int size);
extern const char *NC_EXPORT(nc_client_reply)(void);
extern int NC_EXPORT(nc_client_reply_length)(void);

/* Makes a policy from a policy document. */
extern NcClient *NC_EXPORT(nc_client_policy)(const char *json, int length);

/*
 * Makes an empty mirror, which uses at most "taken_bytes" bytes to remember
 * taken names.
 */
extern NcClient *NC_EXPORT(nc_client_mirror)(int taken_bytes);

extern void NC_EXPORT(nc_client_free)(NcClient *client);

/*
 * Replies with a JSON object that has the "patterns" for nc_binding_test().
 * For a mirror, it also has the server's "conditions", "detail" and "language",
 * the size of the filters in "bytes", how many of those bytes are still
 * "missing", and the number of taken names "remembered".
 */
extern int NC_EXPORT(nc_client_info)(NcClient *client);

/*
 * These three functions return an NcAnswer.  A scope is a JSON object, or
 * empty.  With NC_ANSWER_IN_REPLY, the reply is respectively
 * username_explain()'s object, a name, and a JSON array of names.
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

/*
 * Replies with the verdict for NC_ANSWER_AVAILABLE, NC_ANSWER_TAKEN or
 * NC_ANSWER_BAD_FORMAT.  The last is for a write that a table's CHECK refused.
 */
extern int NC_EXPORT(nc_client_verdict)(int answer, const char *language,
										int language_length);

/*
 * To keep a mirror current, the binding repeatedly calls nc_mirror_request(),
 * sends that request to the server, and passes the result to nc_mirror_feed().
 * docs/mirror-protocol.md has the SQL of each request.
 */

typedef enum NcRequest
{
	NC_REQUEST_DESCRIBE = 0,
	NC_REQUEST_READ = 1,
	NC_REQUEST_POLL = 2
} NcRequest;

typedef enum NcProgress
{
	NC_MIRROR_CURRENT = 0,		 /* current as of when the request was sent */
	NC_MIRROR_LOADING = 1,		 /* send the next request at once */
	NC_MIRROR_MUST_DOWNLOAD = 2, /* send it after a random wait */
	NC_MIRROR_OTHER_SERVER = 3,	 /* another server replied; poll again soon */
	NC_MIRROR_WAITING = 4,		 /* try again later; "detail" says why */
	NC_MIRROR_UNSUPPORTED = 5	 /* cannot be mirrored; "detail" says why */
} NcProgress;

/* Returns an NcRequest, and replies with its arguments as a JSON array. */
extern int NC_EXPORT(nc_mirror_request)(NcClient *client, int poll_is_due);

/* Takes the result of the last request, and returns an NcProgress. */
extern int NC_EXPORT(nc_mirror_feed)(NcClient *client, const char *result,
									 int length);

/*
 * To remember taken names, the binding calls nc_mirror_ticket() before it sends
 * checks to the database.  It then calls nc_mirror_remember() with that ticket
 * for each "remember" token in the results.  That returns 1 if the name is now
 * remembered.
 */
extern int NC_EXPORT(nc_mirror_ticket)(NcClient *client);
extern int NC_EXPORT(nc_mirror_remember)(NcClient *client, int ticket,
										 const char *token, int length);

/*
 * Makes the mirror send checks of a name, and of its look-alikes, to the
 * database.  Call this after taking a hold on the name.  Returns 0 if that is
 * not possible; the binding must then stop using the mirror until a later
 * request proves it current.
 */
extern int NC_EXPORT(nc_mirror_doubt)(NcClient *client, const char *name,
									  int name_length, const char *scope,
									  int scope_length);

#endif

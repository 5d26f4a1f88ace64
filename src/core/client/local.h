/*
 * local.h
 *		What the files behind client.h share.
 */
#ifndef NC_CORE_LOCAL_H
#define NC_CORE_LOCAL_H

#include "core/client/client.h"
#include "core/document.h"
#include "core/filter.h"
#include "core/lookalike.h"
#include "core/protocol.h"
#include "core/suggest.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "a client computes hashes as a little-endian server does"
#endif

/*
 * host.c: memory, errors and the reply.
 */

/* Allocations that are freed together. */
typedef struct NcPool
{
	_Alignas(16) struct NcPool *next;
	struct NcPool *previous;
} NcPool;

/* Starts a call from the binding, which returns "failure" after an error. */
#ifdef __wasm__
#define NC_ENTER(failure) nc_begin_call()
#else
#include <setjmp.h>

extern jmp_buf nc_on_failure;

#define NC_ENTER(failure)                                                      \
	do                                                                         \
	{                                                                          \
		nc_begin_call();                                                       \
		if (setjmp(nc_on_failure) != 0)                                        \
			return failure;                                                    \
	} while (0)
#endif

extern NcName nc_reply;
extern const NcDocument *nc_being_read; /* gives an error its path */

extern void nc_begin_call(void);
extern _Noreturn void nc_fail(const char *sqlstate, const char *message,
							  const char *hint);
extern NcPool *nc_pool_keep(void);
extern void nc_pool_free(NcPool *pool);
extern void *nc_alloc_lasting(uint64_t size);

/*
 * keys.c: computing the hashes that the server would give a name.
 */

/* A longer name might not fit in an index, so it is left to the database. */
#define NC_MAX_MIRRORED_BYTES 256

/* A run of characters that stay as they are, or one that becomes a text. */
typedef struct NcMapRow
{
	NcCodeRange codes;
	NcName becomes; /* "bytes" is NULL if they stay */
} NcMapRow;

/* What a function of the server's, such as lower(), does to each character. */
typedef struct NcCharacterMap
{
	int nrows;
	NcMapRow *rows;				/* in order */
	char ascii[NC_ASCII_CODES]; /* 0 unless it becomes one ASCII character */
} NcCharacterMap;

/* One function of an index's expression. */
typedef struct NcKeyStep
{
	const NcCharacterMap *map; /* NULL for the core's own keys */
	NcName ignored; /* by a skeleton; "bytes" is NULL for the look-alike key */
} NcKeyStep;

typedef struct NcScopeColumn
{
	NcName name;
	NcScopeType type;
	int64_t limit; /* the most characters, or the greatest value */
} NcScopeColumn;

/* The hash of the value that a check gives each NcScopeColumn. */
typedef struct NcScopeHashes
{
	uint64_t of[NC_MAX_SCOPE_COLUMNS];
	bool is_wide; /* an integer is beyond 32 bits, so other scopes hash alike */
} NcScopeHashes;

/* A mirror's copy of one filter. */
typedef struct NcFilterCopy
{
	int64_t id;
	NcFilter filter;
	uint64_t loaded; /* bytes, so far */
	uint64_t era;	 /* of its remembered names; 0 if there can be none */
} NcFilterCopy;

/* The filter of one table or shard, and its first routing hash. */
typedef struct NcRoute
{
	NcFilterCopy *copy;
	int32_t first;
} NcRoute;

/* A watched column, or its index of look-alikes. */
typedef struct NcLocalSource
{
	const NcCharacterMap *fold; /* or NULL */
	bool of_lookalikes;
	int nsteps;
	NcKeyStep *steps;
	int nparts;
	int parts[NC_MAX_SCOPE_COLUMNS]; /* a scope column, or -1 for the name */
	uint64_t hold_mask;

	bool has_ranges; /* otherwise a name may be in any of the filters */
	int nroutes;
	NcRoute *routes;
} NcLocalSource;

/* A name's hashes in one source, and the filters that may have it. */
typedef struct NcHashed
{
	uint64_t row;
	uint64_t hold;
	const NcRoute *routes;
	int nroutes;
} NcHashed;

/* The sorted results of nc_hidden_entry(). */
typedef struct NcHiddenList
{
	int count;
	int64_t *entries;
	uint64_t lengths; /* a bit for each */
} NcHiddenList;

/* All that decides a name, from a document or from a description. */
typedef struct NcLocalPolicy
{
	NcPool *memory;
	NcRules *rules; /* or NULL */
	int max_length;
	NcVector patterns;	 /* of NcPattern, in the order of testing */
	NcMatcher *reserved; /* or NULL; a mirror's has only wildcards */
	NcMatching matching; /* its "exceptions" are all the words, or NULL */
	bool has_lists;
	bool shows_entries; /* as to a moderator */

	/* The rest is for a mirror. */
	const char *conditions; /* stands for what only a predicate can test */
	const char *language;	/* the session's */
	bool is_utf8;			/* the database; otherwise only ASCII is judged */
	bool has_addresses;
	int column_length;
	const NcCharacterMap *locale; /* lacks what may match a reservation oddly */
	NcHiddenList hidden_words;
	NcHiddenList hidden_parts;

	int ncolumns;
	NcScopeColumn columns[NC_MAX_SCOPE_COLUMNS];
	int nsources;
	NcLocalSource *sources; /* those of look-alikes come last */
	int ncopies;
	NcFilterCopy *copies;
	NcFilterCopy *holds; /* either may be NULL */
	NcFilterCopy *reservations;
} NcLocalPolicy;

extern bool nc_is_valid_text(NcName text);
extern bool nc_map_name(const NcCharacterMap *map, NcName *name,
						NcKeyBuffer *buffer);
extern bool nc_hash_scope(const NcLocalPolicy *policy, NcName json,
						  NcScopeHashes *scope);
extern bool nc_hash_name(const NcLocalPolicy *policy,
						 const NcLocalSource *source, NcName name,
						 const NcScopeHashes *scope, NcHashed *hashed);

/*
 * policy.c and description.c: reading an NcLocalPolicy.
 */

extern NcLocalPolicy *nc_policy_of_document(NcName json);
extern NcName nc_lower_as_most_locales(NcName name);
extern void nc_policy_add_entry(NcLocalPolicy *policy, NcName entry,
								NcEntryKind kind);
extern const char *nc_policy_add_patterns(NcLocalPolicy *policy, NcJson array);
extern const char *nc_policy_add_lone_pattern(NcLocalPolicy *policy,
											  const char *value);

extern NcLocalPolicy *nc_policy_of_description(NcJson json);
extern void nc_require_valid_result(bool is_valid);

/*
 * taken.c: the names that the database has called taken.
 */

/* A reply is not remembered if more names than this have changed meanwhile. */
#define NC_RECENT_CHANGES 2048

typedef struct NcTakenSet
{
	uint64_t *slots;
	uint32_t nbuckets; /* a power of two, or 0 */
	uint32_t max_buckets;
	int count;
	uint32_t changes;					/* so far */
	uint64_t recent[NC_RECENT_CHANGES]; /* their keys */
} NcTakenSet;

extern void nc_taken_limit(NcTakenSet *set, int bytes);
extern bool nc_taken_has(const NcTakenSet *set, uint64_t key);
extern int nc_taken_ticket(const NcTakenSet *set);
extern bool nc_taken_add(NcTakenSet *set, uint64_t key, int ticket,
						 bool was_asked);
extern void nc_taken_forget(NcTakenSet *set, uint64_t key);
extern void nc_taken_clear(NcTakenSet *set);

/* Returns a row's key in the set.  It differs between filters, and eras. */
static inline uint64_t
nc_taken_key(const NcFilterCopy *copy, uint64_t hash)
{
	return hash ^ copy->era;
}

/*
 * mirror.c: keeping a mirror current.
 */

struct NcClient
{
	NcLocalPolicy *policy; /* NULL until a mirror has been described */
	bool is_mirror;
	bool is_current; /* it may answer, if the binding's clock agrees */

	/* The rest is for a mirror. */
	NcTakenSet taken;
	char *cursor; /* in hexadecimal, or NULL */
	char *detail; /* why the last description was not ready, or NULL */
	bool must_describe;
	bool must_poll;
	int strangers;	   /* replies in a row that came from another server */
	NcRequest request; /* the last */
	bool awaits_result;
	NcFilterCopy *reading; /* the filter that a read is for */
};

extern void nc_mirror_forget(NcClient *client);
extern NcRequest nc_mirror_next_request(NcClient *client, bool poll_is_due);
extern NcProgress nc_mirror_take_result(NcClient *client, NcName result);
extern bool nc_mirror_take_token(NcClient *client, int ticket, NcName token);
extern bool nc_mirror_leave_to_database(NcClient *client, NcName name,
										NcName scope);

/*
 * stages.c: checks and suggestions.
 */

extern NcAnswer nc_local_check(const NcClient *client, NcName name,
							   NcName scope, NcName language, int flags);
extern NcAnswer nc_local_suggest(const NcClient *client, NcName name,
								 NcName scope, NcName language, int count,
								 uint32_t seed);
extern bool nc_local_can_word(const NcClient *client, NcName name);

#endif

/*
 * local.h
 *		Declarations shared by the files that implement client.h.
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

/*
 * A link in a circular list of allocations that are freed together.  Each
 * allocation starts with a link, and one more link is the list's head.
 */
typedef struct NcPool
{
	_Alignas(16) struct NcPool *next;
	struct NcPool *previous;
} NcPool;

/*
 * Every function of client.h that can fail starts with NC_ENTER().  After an
 * error, that function returns "failure".
 */
#ifdef __wasm__
#define NC_ENTER(failure) nc_begin_call()
#else
#include <setjmp.h>

/* This warning does not apply: after longjmp() we only return a constant. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wclobbered"
#endif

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
extern const NcDocument *nc_being_read; /* if set, errors name its key */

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

/* A range of unchanged characters, or one character that is replaced. */
typedef struct NcMapRow
{
	NcCodeRange codes;
	NcName becomes; /* the replacement; NULL bytes if unchanged */
} NcMapRow;

/*
 * What a server function such as lower() does to each character.  The result
 * for a character that has no row is unknown.
 */
typedef struct NcCharacterMap
{
	int nrows;
	NcMapRow *rows; /* sorted by code point */

	/* A bitmap of the unchanged characters, which spares them a search. */
	uint8_t unchanged[NC_BMP_CODES / 8];
} NcCharacterMap;

/*
 * One function call in an index's expression: a map, username_skeleton() or
 * username_lookalike_key().
 */
typedef struct NcKeyStep
{
	const NcCharacterMap *map; /* NULL for the other two */
	NcName ignored; /* the skeleton's argument; otherwise NULL bytes */
} NcKeyStep;

typedef struct NcScopeColumn
{
	NcName name;
	NcScopeType type;
	int64_t limit; /* maximum length of a text, or value of an integer */
} NcScopeColumn;

/* The hash of the value that a check gives each NcScopeColumn. */
typedef struct NcScopeHashes
{
	uint64_t of[NC_MAX_SCOPE_COLUMNS];

	/*
	 * True if an integer does not fit in 32 bits.  Its hash is then also that
	 * of a smaller integer, so a remembered name may belong to another scope.
	 */
	bool is_wide;
} NcScopeHashes;

/* A mirror's copy of one filter. */
typedef struct NcFilterCopy
{
	int64_t id;
	NcFilter filter;
	uint64_t loaded; /* bytes downloaded so far */
	uint64_t era;	 /* see nc_source_era(); if 0, remember no names */
} NcFilterCopy;

/*
 * The filter of one table or Citus shard.  For a shard, "first" is the start of
 * its range of hash values.
 */
typedef struct NcRoute
{
	NcFilterCopy *copy;
	int32_t first;
} NcRoute;

/* A watched column, or its index of look-alikes. */
typedef struct NcLocalSource
{
	const NcCharacterMap *fold; /* applied before storing a name, or NULL */
	bool of_lookalikes;
	int nsteps;
	NcKeyStep *steps;
	int nparts;						 /* columns of the key */
	int parts[NC_MAX_SCOPE_COLUMNS]; /* index in "columns"; -1 for the name */
	uint64_t hold_mask;				 /* XORed into the hash of a hold */

	/*
	 * With has_ranges, a name's hash selects one of the routes.  Otherwise
	 * every route must be probed.
	 */
	bool has_ranges;
	int nroutes;
	NcRoute *routes;
} NcLocalSource;

/* A name's hashes in one source, and the filters that must be probed for it. */
typedef struct NcHashed
{
	uint64_t row;
	uint64_t hold;
	const NcRoute *routes;
	int nroutes;
} NcHashed;

/* The hidden entries of a list, as sorted results of nc_hidden_entry(). */
typedef struct NcHiddenList
{
	int count;
	int64_t *entries;
	uint64_t lengths; /* bit n is set if some entry's key has length n */
} NcHiddenList;

/*
 * Everything that decides a name, read from a policy document or from the
 * server's description.
 */
typedef struct NcLocalPolicy
{
	NcPool *memory; /* owns everything here but the filters' bits */
	NcRules *rules; /* or NULL */
	int max_length;
	NcVector patterns;	 /* of NcPattern, in the order of testing */
	NcMatcher *reserved; /* or NULL; a mirror's has only the wildcards */
	NcMatching matching; /* its "exceptions" has blocked words too */
	bool has_lists;
	bool shows_entries; /* verdicts name the entry, as for a moderator */

	/* A document gets one source, with no fold and no filter. */
	int nsources;
	NcLocalSource *sources; /* sources of look-alikes come last */

	/* The rest is for a mirror. */
	const char *conditions; /* if set, the application's predicate must agree */
	const char *language;	/* the session's namecheck.language */
	bool is_utf8;			/* if the database is not, we judge only ASCII */
	bool has_addresses;		/* the names are e-mail addresses */
	int column_length;		/* in characters */

	/*
	 * The database's lower(), or NULL.  The map omits any character that
	 * case-folds differently once it is lowered, since the lowered name could
	 * match a further reservation.  Names with an omitted character go to the
	 * database.
	 */
	const NcCharacterMap *locale;
	NcHiddenList hidden_words;
	NcHiddenList hidden_parts;

	int ncolumns;
	NcScopeColumn columns[NC_MAX_SCOPE_COLUMNS];
	int ncopies;
	NcFilterCopy *copies;
	NcFilterCopy *holds;		/* or NULL */
	NcFilterCopy *reservations; /* or NULL */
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

/*
 * We keep the keys of this many changed names.  If more have changed since a
 * check was sent, its result is not remembered.
 */
#define NC_RECENT_CHANGES 2048

typedef struct NcTakenSet
{
	uint64_t *slots;
	uint32_t nbuckets; /* a power of two, or 0 */
	uint32_t max_buckets;
	int count;
	uint32_t changes;					/* number of changed names so far */
	uint64_t recent[NC_RECENT_CHANGES]; /* circular buffer of their keys */
} NcTakenSet;

extern void nc_taken_limit(NcTakenSet *set, int bytes);
extern bool nc_taken_has(const NcTakenSet *set, uint64_t key);
extern bool nc_taken_add(NcTakenSet *set, uint64_t key, int ticket,
						 bool was_asked);
extern void nc_taken_forget(NcTakenSet *set, uint64_t key);
extern void nc_taken_clear(NcTakenSet *set);

/*
 * Returns the key under which NcTakenSet stores a row's hash.  Each filter has
 * its own era, so equal hashes from different filters or eras get different
 * keys.
 */
static inline uint64_t
nc_taken_key(const NcFilterCopy *copy, uint64_t hash)
{
	return hash ^ copy->era;
}

/* The state behind client.h's opaque pointer. */

struct NcClient
{
	NcLocalPolicy *policy; /* NULL until a mirror has been described */
	bool is_mirror;
	bool is_current; /* may answer; the binding also checks the lag */

	/* The rest is for a mirror. */
	NcTakenSet taken;
	char *cursor; /* in hexadecimal, or NULL */
	char *detail; /* why the last description was not ready, or NULL */
	bool must_describe;
	bool must_poll;
	int other_server_replies; /* consecutive replies from another server */
	NcRequest request;		  /* the last request */
	bool awaits_result;
	NcFilterCopy *reading; /* the filter that the last read was for */
};

/* mirror.c */
extern void nc_policy_free(NcLocalPolicy *policy);

#endif

/*
 * request.h
 *		What one node asks of another, and how it is encoded.
 */
#ifndef NC_CITUS_REQUEST_H
#define NC_CITUS_REQUEST_H

#include "lib/stringinfo.h"
#include "utils/jsonb.h"

#include "core_host.h"

/* serve.c has a handler for each. */
typedef enum NcRequestKind
{
	/* Any role can send these, so their handlers check its rights. */
	NC_REQUEST_CHECK,
	NC_REQUEST_MAYBE,
	NC_REQUEST_MIRROR,
	NC_REQUEST_MAINTAIN,
	NC_REQUEST_FIND_HOLD,

	/* These are accepted only from nc_broadcast(). */
	NC_REQUEST_STORE_ROWS,
	NC_REQUEST_STORE_OWNERSHIP,
	NC_REQUEST_STORE_HOLDS,
	NC_REQUEST_TAKE_TURN,
	NC_REQUEST_KINDS
} NcRequestKind;

#define NC_FIRST_BROADCAST NC_REQUEST_STORE_ROWS

/*
 * Reads a request's arguments and appends to the reply.  Returns false if the
 * shard that the request is for is not on this node.
 */
typedef bool NcHandler(const text *ns, StringInfo request, StringInfo reply);

extern Oid nc_node_function(void);
extern const char *nc_qualified_function(Oid function);
extern char *nc_spell_call(const NameData *ns, const StringInfoData *request);

extern StringInfo nc_request_begin(NcRequestKind kind);
extern NcRequestKind nc_request_kind(StringInfo request);
extern Datum nc_message_to_bytea(const StringInfoData *message);
extern StringInfo nc_message_of_bytea(Datum value);

extern void nc_put_bytes(StringInfo message, const void *bytes, int length);
extern void nc_put_int(StringInfo message, int64 value);
extern void nc_put_name(StringInfo message, NcName name);
extern void nc_put_string(StringInfo message, const char *string);
extern void nc_put_json(StringInfo message, Jsonb *json);

extern const char *nc_get_bytes(StringInfo message, int64 length);
extern int64 nc_get_int(StringInfo message);
extern NcName nc_get_name(StringInfo message);
extern Jsonb *nc_get_json(StringInfo message);
NC_NORETURN extern void nc_refuse_message(void);

static inline void
nc_require_well_formed(bool is_well_formed)
{
	if (!is_well_formed)
		nc_refuse_message();
}

static inline const char *
nc_get_string(StringInfo message)
{
	return nc_get_name(message).bytes;
}

static inline bool
nc_message_has_more(const StringInfoData *message)
{
	return message->cursor < message->len;
}

#endif

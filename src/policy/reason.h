/*
 * reason.h
 *		Why a name can be had or not, and the words for it.
 */
#ifndef NC_REASON_H
#define NC_REASON_H

#include "datatype/timestamp.h"

#include "text/characters.h"

typedef enum NcReason
{
	NC_AVAILABLE,
	NC_TAKEN,
	NC_RESERVED,
	NC_BLOCKED,
	NC_TOO_SHORT,
	NC_TOO_LONG,
	NC_BAD_CHARACTER,
	NC_BAD_SEPARATOR,
	NC_BAD_FORMAT,
	NC_HELD,
	NC_TOO_SIMILAR
} NcReason;

/* What decided, as username_check() reports it. */
typedef enum NcLayer
{
	NC_BY_RULES,
	NC_BY_RESERVED,
	NC_BY_HOLDS,
	NC_BY_FILTER,
	NC_BY_INDEX
} NcLayer;

typedef struct NcVerdict
{
	NcReason reason;
	NcLayer layer;
	int limit;				/* the length that was missed, if it is known */
	pg_wchar resembles;		/* what the bad character looks like, or 0 */
	NcCharacter character;	/* the bad one; with no text, a placeholder */
	const char *allowed;	/* what may be used instead, in words, or NULL */
	const char *separators; /* for NC_BAD_SEPARATOR */
	TimestampTz until;		/* when a hold ends; 0 if there is none */
	const char *constraint; /* for NC_BAD_FORMAT; NULL if it is the pattern */
	const char *entry;		/* the reservation or blocked word that matched */
} NcVerdict;

extern const char *nc_reason_name(NcReason reason);
extern const char *nc_layer_name(NcLayer layer);
extern const char *nc_verdict_message(const NcVerdict *verdict);

extern const char *nc_invisible_message(const char *character,
										const char *allowed);

#endif

/*
 * protocol.h
 *		Definitions that the server and the clients share for the mirror
 *		protocol, which docs/mirror-protocol.md specifies.
 */
#ifndef NC_CORE_PROTOCOL_H
#define NC_CORE_PROTOCOL_H

#include "core/lists.h"

#define NC_MIRROR_PROTOCOL 2

/*
 * A mirror follows only a server whose core has the same version.  Raise this
 * in any release that changes a result of the core, including a message, or
 * that changes the description that the server sends.
 */
#define NC_CORE_VERSION 1

#define NC_MAX_SCOPE_COLUMNS 32

/*
 * A "hidden" entry is a list entry whose text the mirror's role may not read.
 * The server sends a hash of at most this many letters of its coarse key.
 */
#define NC_HIDDEN_LETTERS 32

typedef enum NcScopeType
{
	NC_TEXT_SCOPE,
	NC_INTEGER_SCOPE,
	NC_UUID_SCOPE
} NcScopeType;

/* The status byte of the server's reply to a read or a poll. */
typedef enum NcMirrorStatus
{
	NC_CURRENT = 0,
	NC_OUT_OF_DATE = 1,
	NC_OTHER_SERVER = 2
} NcMirrorStatus;

/*
 * Returns the number that stands for a hidden entry.  Its high half is the
 * length of the coarse key, and its low half is a hash of that key.
 */
static inline int64_t
nc_hidden_entry(const NcCode *key, int length)
{
	uint64_t hash = 0;

	for (int i = 0; i < length; i++)
		hash = (hash + key[i]) * UINT64_C(0x9E3779B97F4A7C15);
	return (int64_t) ((uint64_t) length << 32 | hash >> 32);
}

#endif

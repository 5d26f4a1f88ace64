/*
 * protocol.h
 *		What the two ends of docs/mirror-protocol.md share.
 */
#ifndef NC_CORE_PROTOCOL_H
#define NC_CORE_PROTOCOL_H

#include "core/lists.h"

#define NC_MIRROR_PROTOCOL 2

/*
 * A mirror follows only a server with the same number.  Raise it in any release
 * that changes a result of the core, a message included, or the description.
 */
#define NC_CORE_VERSION 1

#define NC_MAX_SCOPE_COLUMNS 32

/* Only this much of a hidden entry's key is hashed. */
#define NC_HIDDEN_LETTERS 32

typedef enum NcScopeType
{
	NC_TEXT_SCOPE,
	NC_INTEGER_SCOPE,
	NC_UUID_SCOPE
} NcScopeType;

typedef enum NcMirrorStatus
{
	NC_CURRENT = 0,
	NC_OUT_OF_DATE = 1,
	NC_OTHER_SERVER = 2
} NcMirrorStatus;

/*
 * Returns the number that stands for an entry whose text a mirror is not given.
 * It has the length of the entry's coarse key above 32 bits of the key's hash.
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

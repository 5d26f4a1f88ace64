/*
 * lasting_hash.h
 *		Hashes of keys and rows that can be stored, dumped and restored.
 */
#ifndef NC_LASTING_HASH_H
#define NC_LASTING_HASH_H

#include "lib/stringinfo.h"

#include "key/new_row.h"

typedef struct NcLastingHash
{
	uint64 key;	  /* of the name in its scope */
	uint64 scope; /* of the scope alone, or 0 if there is none */
} NcLastingHash;

extern bool nc_key_lasting_hash(NcKey *key, const NcValues *inputs,
								uint64 known, NcLastingHash *hash);
extern uint64 nc_key_layout(const NcKey *key, NcFold fold);
extern void nc_append_lasting_value(StringInfo bytes, Datum value, bool isnull,
									Oid type);

#endif

/*
 * lasting_hash.h
 *		Hashes of keys and rows that can be stored, dumped and restored.
 */
#ifndef NC_LASTING_HASH_H
#define NC_LASTING_HASH_H

#include "lib/stringinfo.h"

#include "key/new_row.h"

extern bool nc_key_lasting_hash(NcKey *key, const NcValues *inputs,
								uint64 known, uint64 *hash);
extern uint64 nc_scope_lasting_hash(const NcKey *key, const NcValues *inputs);
extern void nc_append_lasting_value(StringInfo bytes, Datum value, bool isnull,
									Oid type);

#endif

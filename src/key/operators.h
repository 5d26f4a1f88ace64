/*
 * operators.h
 *		How an index tells that two values conflict, and a hash that agrees.
 */
#ifndef NC_OPERATORS_H
#define NC_OPERATORS_H

#include "key/key.h"

#define NC_UNHASHABLE                                                          \
	"it has a column that is an array, a range or a row, or that has no 64-bit hash function"

extern void nc_key_read_operators(NcKey *key, HeapTuple index_row);
extern bool nc_part_functions_are_plain(const NcKeyPart *part);
extern const Oid *nc_index_oids(HeapTuple index_row, AttrNumber attnum);
extern bool nc_type_is_container(Oid type);

/* The function of a part's "=", or InvalidOid if it compares otherwise. */
static inline Oid
nc_part_equality(const NcKeyPart *part)
{
	return part->noperators == 1 ? part->operators[0].function.fn_oid :
								   InvalidOid;
}

#endif

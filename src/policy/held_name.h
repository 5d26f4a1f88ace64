/*
 * held_name.h
 *		The hashes under which namecheck_hold keeps a name.
 */
#ifndef NC_HELD_NAME_H
#define NC_HELD_NAME_H

#include "key/evaluate.h"
#include "policy/hold_table.h"

/* A name as one source compares it. */
typedef struct NcHeldName
{
	bool has_key; /* false if the index lets in any number of such rows */
	uint64 key;
	uint64 scope;
	bool of_skeleton;

	/* These find a hold whose scope is unknown; see derived_keys.c. */
	uint64 unscoped; /* the key without its scope */
	uint64
		caseless; /* the case-folded name; set only if there are such holds */
} NcHeldName;

extern NcHeldName nc_held_name_of_inputs(const NcHolds *holds, NcSource *source,
										 const NcValues *inputs, uint64 known);
extern NcHeldName nc_held_name(const NcHolds *holds, NcSource *source,
							   NcName name, Jsonb *scope);
extern NcHeldName nc_held_name_in_any_scope(const NcHolds *holds,
											NcSource *source, NcName name);
extern NcHeldName nc_held_wildcard(const NcHolds *holds, NcSource *source,
								   NcName wildcard, Jsonb *scope);
extern uint64 nc_caseless_key(const NcHolds *holds, NcName name);

/* True if a row of namecheck_hold is for this name. */
static inline bool
nc_hold_is_on(const NcHold *hold, const NcHeldName *held)
{
	return hold->key == held->key ||
		   (hold->in_any_scope &&
			(hold->key == held->unscoped || hold->key == held->caseless));
}

static inline bool
nc_hold_is_in_scope(const NcHold *hold, const NcHeldName *held)
{
	return hold->scope == held->scope || hold->in_any_scope;
}

#endif

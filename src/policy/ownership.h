/*
 * ownership.h
 *		A namespace's owner, and the roles and tables that it admits.
 */
#ifndef NC_OWNERSHIP_H
#define NC_OWNERSHIP_H

#include "catalog/definition.h"
#include "policy/hold_table.h"

typedef struct NcOwnership
{
	Oid owner;	  /* invalid while none is recorded */
	List *owners; /* OIDs of the roles in the option "owners" */
	List *tables; /* OIDs of the admitted tables; some may be gone */

	/* A restore has guessed the owner, and may yet learn better. */
	bool is_provisional;
	Oid restorer; /* the role that runs that restore */
	NcSalt salt;  /* for the namespace's first hold; see nc_holds_load() */
} NcOwnership;

extern void nc_ownership_load(NcOwnership *ownership, Oid namespaces,
							  Oid sources, const char *ns);
extern bool nc_role_stands_for(Oid role, Oid other);
extern bool nc_ownership_admits_role(const NcOwnership *ownership, Oid role);
extern bool nc_ownership_is_callers_guess(const NcOwnership *ownership);
extern bool nc_ownership_awaits_tables(const NcOwnership *ownership);
extern bool nc_ownership_is_vacant(const NcOwnership *ownership);
extern bool nc_ownership_admits(const NcOwnership *ownership,
								const NcDefinition *definition);

/* Each of these writes the tables, and tells all sessions. */
extern void nc_ownership_create(const NameData *ns, Oid owner, List *owners,
								bool is_provisional);
extern void nc_ownership_set_owner(const NameData *ns, Oid owner,
								   bool is_provisional);
extern void nc_ownership_set_owners(const NameData *ns, List *owners);
extern void nc_ownership_store_copy(const NameData *ns,
									const NcOwnership *copy);
extern void nc_ownership_admit_table(const NameData *ns, Oid table);
extern void nc_ownership_expel_table(const NameData *ns, Oid table);

static inline bool
nc_ownership_is_recorded(const NcOwnership *ownership)
{
	return OidIsValid(ownership->owner);
}

#endif

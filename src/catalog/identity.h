/*
 * identity.h
 *		Running code with the rights of a table's owner.
 */
#ifndef NC_IDENTITY_H
#define NC_IDENTITY_H

#include "miscadmin.h"
#include "utils/guc.h"

/* What to go back to afterwards. */
typedef struct NcIdentity
{
	Oid user;
	int security_context;
	int guc_level; /* settings changed above this level are undone */
} NcIdentity;

/*
 * Switches to a role as VACUUM and REINDEX do, so that its code can neither
 * switch back nor leave anything in the session.  An abort undoes it too.
 */
static inline NcIdentity
nc_identity_assume(Oid owner)
{
	NcIdentity saved;

	GetUserIdAndSecContext(&saved.user, &saved.security_context);
	SetUserIdAndSecContext(owner, saved.security_context |
									  SECURITY_RESTRICTED_OPERATION);
	saved.guc_level = NewGUCNestLevel();
	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	return saved;
}

static inline void
nc_identity_restore(NcIdentity saved)
{
	AtEOXact_GUC(false, saved.guc_level);
	SetUserIdAndSecContext(saved.user, saved.security_context);
}

#endif

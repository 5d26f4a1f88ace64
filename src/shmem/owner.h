/*
 * owner.h
 *		The roles that a source's use of shared resources is charged to.
 */
#ifndef NC_OWNER_H
#define NC_OWNER_H

#define NC_OWNER_LEVELS 3

/*
 * A table's owner and the roles that administer it, the highest first.  If the
 * chain is short, the table's owner is repeated.  Resources are divided one
 * level at a time, so a role gains nothing by creating more roles.  Roles
 * belong to the whole cluster, so it gains nothing by more databases either.
 */
typedef struct NcOwner
{
	Oid roles[NC_OWNER_LEVELS];
} NcOwner;

/* Some amount of a resource that is in use. */
typedef struct NcShare
{
	NcOwner owner;
	int item; /* the caller's number for it */
	uint64 amount;
	uint64 order; /* among one owner's shares, the lowest is given up first */
} NcShare;

/* Consecutive shares whose owners agree in their first "level" roles. */
typedef struct NcShareGroup
{
	NcShare *shares;
	int count;
	int level;
} NcShareGroup;

extern int nc_owners_common_levels(NcOwner a, NcOwner b);
extern uint64 nc_shares_find_rival(NcShare *shares, int count, NcOwner wanting,
								   NcShareGroup *rival);
extern NcShareGroup nc_shares_largest_owner(NcShareGroup group);

#endif

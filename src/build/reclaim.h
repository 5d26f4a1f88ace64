/*
 * reclaim.h
 *		Freeing the slots of sources that are gone.
 */
#ifndef NC_RECLAIM_H
#define NC_RECLAIM_H

extern void nc_reclaim_install_hooks(void);
extern void nc_reclaim_at_commit(Oid catalog, Oid object);
extern void nc_reclaim_all(void);

#endif

/*
 * holds.h
 *		Keeping holds and grants on every node.
 */
#ifndef NC_CITUS_HOLDS_H
#define NC_CITUS_HOLDS_H

#include "citus/request.h"
#include "policy/verdict.h"

extern void nc_citus_install_hold_hook(void);
extern void nc_citus_lock_for_holds(const text *name);
extern void nc_citus_hold(const NcQuestion *question, const Interval *duration,
						  NcVerdict *verdict);
extern void nc_citus_note_hold(const NcHolds *holds, const NcHold *hold,
							   bool inserted);
extern void nc_citus_copy_holds(const text *name);

extern List *nc_list_usable_holds(NcNamespace *ns, NcName secret);
extern void nc_drop_used_holds(List *usable);

extern NcHandler nc_serve_store_holds;
extern NcHandler nc_serve_take_turn;
extern NcHandler nc_serve_find_hold;

#endif

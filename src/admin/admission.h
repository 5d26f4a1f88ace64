/*
 * admission.h
 *		Recording who owns a namespace, and admitting tables to it.
 */
#ifndef NC_ADMISSION_H
#define NC_ADMISSION_H

#include "nodes/parsenodes.h"

#include "policy/namespace.h"

extern NcNamespace *nc_begin_configuring(const text *given);
extern void nc_begin_granting(const text *given);
extern NcNamespace *nc_begin_restoring(const text *given);
extern void nc_warn_if_unwatched(const NcNamespace *ns);
extern NcNamespace *nc_record_owner(const NameData *name, Oid claimant,
									Oid newcomer, bool is_provisional);
extern void nc_admit_watched_table(const NcDefinition *definition);
extern void nc_admit_created_trigger(Oid oid);
extern void nc_restore_owners(const NameData *name, List *roles);
extern bool nc_expel_table(const NcDefinition *definition);
extern bool nc_end_admission(const NcDefinition *definition);
extern void nc_hand_over(const NcNamespace *ns, Oid role);
extern void nc_follow_reassign_owned(const ReassignOwnedStmt *statement);

#endif

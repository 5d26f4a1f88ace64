/*
 * copy_policy.h
 *		Sending the rows of the extension's tables from the coordinator to all.
 */
#ifndef NC_CITUS_COPY_POLICY_H
#define NC_CITUS_COPY_POLICY_H

#include "policy/namespace.h"

extern void nc_copy_policy_install_hooks(void);

/* Some rows have changed. */
extern void nc_lock_policy_for_change(const NameData *ns);
extern bool nc_change_needs_copying(const NcNamespace *ns);
extern bool nc_note_ownership(const NameData *ns);
extern void nc_note_row(Relation own_table, HeapTuple row);
extern void nc_copy_noted_rows(void);

/* A namespace's tables have. */
extern void nc_note_table(Oid table);
extern void nc_note_watch(const NcDefinition *definition);
extern void nc_note_all_namespaces(void);
extern void nc_note_mixed_namespaces(void);
extern void nc_copy_noted_namespaces(void);
extern void nc_copy_after_watch(const NcDefinition *definition);

/* The nodes have, or the extension's version. */
extern void nc_copy_all_namespaces(void);
extern void nc_copy_after_update(void);

#endif

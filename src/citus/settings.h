/*
 * settings.h
 *		What Citus's connections to other nodes must know of this transaction.
 */
#ifndef NC_CITUS_SETTINGS_H
#define NC_CITUS_SETTINGS_H

#include "utils/relcache.h"

#include "catalog/problem.h"

/* The flags of a setting that only other nodes set. */
#define NC_HIDDEN_SETTING                                                      \
	(GUC_NOT_IN_SAMPLE | GUC_NO_SHOW_ALL | GUC_DISALLOW_IN_FILE)

extern void nc_citus_define_settings(void);
extern int nc_set_for_now(const char *name, const char *value);
extern int nc_use_one_connection(void);
extern void nc_describe_write(const char *token, bool has_no_policy);
extern bool nc_settings_need_sending(void);
extern void nc_send_settings(void);
extern bool nc_sender_enforces(void);
extern bool nc_sender_has_no_policy(void);

extern void nc_note_changes_sent(Oid user);
extern void nc_note_changes_received(void);
extern bool nc_has_sent_changes(void);
extern void nc_note_change_here(void);
extern const NcErrorText *nc_unseen_changes(void);
extern void nc_note_write(void);
extern bool nc_may_read_shards_directly(void);
extern bool nc_serves_another_node(void);
extern bool nc_follows_coordinator(void);
extern void nc_note_distributing(bool distributing);
extern bool nc_shard_is_being_filled(Relation shard);

#endif

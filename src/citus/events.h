/*
 * events.h
 *		Hearing of new nodes, and of changes to a namespace's tables.
 */
#ifndef NC_CITUS_EVENTS_H
#define NC_CITUS_EVENTS_H

extern void nc_citus_install_event_hooks(void);

#endif

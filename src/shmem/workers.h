/*
 * workers.h
 *		Which databases have a build worker.
 */
#ifndef NC_WORKERS_H
#define NC_WORKERS_H

typedef enum NcRosterResult
{
	NC_ROSTER_RESERVED, /* the caller must launch a worker, or cancel */
	NC_ROSTER_ASKED,	/* the database's worker will make one more pass */
	NC_ROSTER_FULL
} NcRosterResult;

extern NcRosterResult nc_roster_request(Oid database);
extern void nc_roster_cancel(Oid database);
extern bool nc_roster_join(Oid database);
extern bool nc_roster_leave_unless_asked(void);

#endif

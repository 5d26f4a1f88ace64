/*
 * watchdog.h
 *		A time limit on a user's key functions, in background processes.
 */
#ifndef NC_WATCHDOG_H
#define NC_WATCHDOG_H

#define NC_WATCHDOG_MESSAGE                                                    \
	"a function of the key took more than a second for one row"

extern void nc_watchdog_install(void);
extern void nc_watchdog_start(void);
extern bool nc_watchdog_stop(void);

#endif

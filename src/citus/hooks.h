/*
 * hooks.h
 *		Joining a Citus cluster, on a server that has loaded Citus.
 */
#ifndef NC_CITUS_HOOKS_H
#define NC_CITUS_HOOKS_H

extern void nc_citus_install_hooks(void);

#endif

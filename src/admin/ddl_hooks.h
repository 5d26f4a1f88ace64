/*
 * ddl_hooks.h
 *		Where we hear of other people's DDL.
 */
#ifndef NC_DDL_HOOKS_H
#define NC_DDL_HOOKS_H

extern void nc_ddl_install_hooks(void);

#endif

/*
 * ddl.h
 *		The hooks that react to users' DDL.
 */
#ifndef NC_DDL_H
#define NC_DDL_H

extern void nc_ddl_install_hooks(void);

#endif

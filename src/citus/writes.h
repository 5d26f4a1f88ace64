/*
 * writes.h
 *		Hearing of each write, to tell the other nodes our settings first.
 */
#ifndef NC_CITUS_WRITES_H
#define NC_CITUS_WRITES_H

extern void nc_citus_install_write_hooks(void);

#endif

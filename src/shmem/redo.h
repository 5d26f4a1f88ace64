/*
 * redo.h
 *		Keeping a standby's shared memory current during replay.
 */
#ifndef NC_REDO_H
#define NC_REDO_H

extern void nc_redo_install_hooks(void);
extern bool nc_redo_has_run(void);

#endif

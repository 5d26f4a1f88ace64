/*
 * saved.h
 *		Keeping the filters across a clean restart.
 */
#ifndef NC_SAVED_H
#define NC_SAVED_H

extern bool nc_save_filters;

extern void nc_saved_load(void);

#endif

/*
 * unfolded_index.h
 *		Creating the index of the reservations that are not stored case-folded.
 */
#ifndef NC_UNFOLDED_INDEX_H
#define NC_UNFOLDED_INDEX_H

extern void nc_create_unfolded_index(void);

#endif

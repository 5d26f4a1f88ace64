/*
 * collation.h
 *		A fingerprint of what a collation does to characters.
 */
#ifndef NC_COLLATION_H
#define NC_COLLATION_H

extern uint64 nc_collation_fingerprint(Oid collation);

#endif

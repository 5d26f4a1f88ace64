/*
 * verify.h
 *		Looking for live names that a filter calls free.
 */
#ifndef NC_VERIFY_H
#define NC_VERIFY_H

extern bool nc_verify(Oid trigger, int64 *missing);

#endif

/*
 * subtransaction.h
 *		Calling a function whose error must not end the transaction.
 */
#ifndef NC_SUBTRANSACTION_H
#define NC_SUBTRANSACTION_H

extern ErrorData *nc_try(void (*function)(void *arg), void *arg);

#endif

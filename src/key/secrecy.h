/*
 * secrecy.h
 *		Running a key on values that the caller may not see.
 */
#ifndef NC_SECRECY_H
#define NC_SECRECY_H

#include "catalog/identity.h"
#include "key/key.h"

extern bool nc_key_try_in_secret(NcKey *key, NcCallback callback, void *arg);
extern void nc_key_run_in_secret(NcKey *key, NcCallback callback, void *arg);

#endif

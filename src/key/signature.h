/*
 * signature.h
 *		One number for everything that decides a key's hashes.
 */
#ifndef NC_SIGNATURE_H
#define NC_SIGNATURE_H

#include "key/key.h"

extern void nc_key_compute_signature(NcKey *key, NcCacheEntry *entry);

#endif

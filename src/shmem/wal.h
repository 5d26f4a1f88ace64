/*
 * wal.h
 *		The WAL records that carry hashes to standbys.
 */
#ifndef NC_WAL_H
#define NC_WAL_H

#include "shmem/generation.h"

#define NC_WAL_MAGIC 0x4E434B00 /* "NCK", and the version in the low byte */
#define NC_WAL_VERSION 1
#define NC_WAL_VERSION_MOVED 2	/* the same layout, for NC_MOVED */
#define NC_WAL_VERSION_TAGGED 3 /* and for NC_TAGGED, with whole pairs */
#define NC_WAL_VERSION_MASK 0xFF

/*
 * The main data of an XLOG_NOOP record: this header and then 64-bit hashes, in
 * the server's byte order and with no alignment.  It has no padding, which
 * keeps the record of one sign-up at 56 bytes.  Even with no hashes, a record
 * discards the generations that have another signature.
 */
typedef struct NcWalHeader
{
	uint32 magic_and_version; /* NC_WAL_MAGIC and a version */
	NcSourceId source;		  /* whose names these are */
	uint32 signature_high;	  /* the writer's key signature, in two halves */
	uint32 signature_low;
} NcWalHeader;

extern void nc_wal_install_hooks(void);
extern void nc_wal_add_hashes(NcSourceId source, uint64 signature,
							  const uint64 *hashes, int count, NcWrite write);
extern void nc_wal_log_signature(NcSourceId source, uint64 signature);

#endif

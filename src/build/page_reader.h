/*
 * page_reader.h
 *		Hashing the rows of a heap page that are, or may yet be, live.
 */
#ifndef NC_PAGE_READER_H
#define NC_PAGE_READER_H

#include "access/htup_details.h"
#include "storage/bufmgr.h"

#include "key/evaluate.h"

typedef struct NcPageReader
{
	NcKey *key;
	Relation table;
	NcInputMap map;
	BufferAccessStrategy strategy;
	MemoryContext scratch;

	/* The page that was read last, which stays pinned. */
	Buffer buffer;
	int count;
	uint64 hashes[MaxHeapTuplesPerPage];
	OffsetNumber offsets[MaxHeapTuplesPerPage];
} NcPageReader;

extern NcPageReader *nc_page_reader_open(NcKey *key, Relation table,
										 BufferAccessStrategy strategy);
extern void nc_page_reader_read(NcPageReader *reader, BlockNumber block);
extern bool nc_page_reader_row_is_live(NcPageReader *reader, int row);
extern void nc_page_reader_close(NcPageReader *reader);

#endif

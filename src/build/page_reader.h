/*
 * page_reader.h
 *		Reading the rows of a heap page that are, or may yet be, live.
 */
#ifndef NC_PAGE_READER_H
#define NC_PAGE_READER_H

#include "access/htup_details.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "key/evaluate.h"

/* Names one row version on a page, even after its place has been reused. */
typedef struct NcRowId
{
	OffsetNumber offset;
	TransactionId xmin;
} NcRowId;

typedef struct NcPageReader
{
	NcKey *key;
	Relation table;
	NcInputMap map; /* of the key's inputs in the table */

	/* The page that was read last.  Its pin keeps the rows in place. */
	Buffer buffer;
	int count;
	NcRowId rows[MaxHeapTuplesPerPage];
} NcPageReader;

extern NcPageReader *nc_page_reader_open(NcKey *key, Relation table);
extern void nc_page_reader_read(NcPageReader *reader, BlockNumber block,
								OffsetNumber first);
extern bool nc_page_reader_is_live(NcPageReader *reader, NcRowId id);
extern void nc_page_reader_close(NcPageReader *reader);

/* Fetches the key's inputs from one of the rows.  They point into the page. */
static inline void
nc_page_reader_inputs(const NcPageReader *reader, int row, NcValues *inputs)
{
	Page page = BufferGetPage(reader->buffer);
	ItemId item = PageGetItemId(page, reader->rows[row].offset);
	HeapTupleData tuple = {.t_len = ItemIdGetLength(item),
						   .t_data = (HeapTupleHeader) PageGetItem(page, item)};
	int i = 0;

	do
		inputs->values[i] =
			heap_getattr(&tuple, reader->map.attnums[i], reader->table->rd_att,
						 &inputs->nulls[i]);
	while (++i < reader->key->ninputs);
}

#endif

/*
 * index_lookup.c
 *		The exact answer, from the index.
 *
 * We scan the index ourselves.  That is cheaper than any plan, cannot turn into
 * a sequential scan, and sees rows that row security hides, as the unique index
 * does.  It is for the caller to check that the user may know.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/nbtree.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/toast_internals.h"
#include "access/visibilitymap.h"
#include "access/xlog.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "key/index_lookup.h"

typedef struct Search
{
	NcKey *key;
	const NcValues *parts;
} Search;

/* Compresses as index_form_tuple() does, which would raise an error. */
static bool
is_oversize(Relation index, const Search *search)
{
	TupleDesc desc = RelationGetDescr(index);
	unsigned short flags = 0;
	Size size = 0;

	if (index->rd_rel->relam != BTREE_AM_OID)
		return false;

	for (int i = 0; i < search->key->nparts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		Datum value = search->parts->values[i];

		if (search->parts->nulls[i])
		{
			flags = INDEX_NULL_MASK;
			continue;
		}
		if (attribute->attlen == -1 &&
			VARSIZE_ANY(DatumGetPointer(value)) > TOAST_INDEX_TARGET &&
			(attribute->attstorage == TYPSTORAGE_EXTENDED ||
			 attribute->attstorage == TYPSTORAGE_MAIN))
		{
			Datum compressed =
				toast_compress_datum(value, attribute->attcompression);

			if (DatumGetPointer(compressed) != NULL)
				value = compressed;
		}
		if (attribute->attlen == -1 &&
			attribute->attstorage != TYPSTORAGE_PLAIN &&
			VARATT_CAN_MAKE_SHORT(DatumGetPointer(value)))
			size += VARATT_CONVERTED_SHORT_SIZE(DatumGetPointer(value));
		else
		{
			size = att_align_nominal(size, attribute->attalign);
			size = att_addlength_datum(size, attribute->attlen, value);
		}
	}
	return MAXALIGN(IndexInfoFindDataOffset(flags) + size) >
		   NC_BTREE_MAX_ITEM_SIZE;
}

static void
init_scan_keys(const Search *search, ScanKey keys)
{
	NcKey *key = search->key;

	for (int i = 0; i < key->nparts; i++)
	{
		AttrNumber attnum = (AttrNumber) (i + 1);

		if (search->parts->nulls[i])
			ScanKeyEntryInitialize(&keys[i], SK_ISNULL | SK_SEARCHNULL, attnum,
								   InvalidStrategy, InvalidOid, InvalidOid,
								   InvalidOid, 0);
		else
			ScanKeyEntryInitializeWithInfo(&keys[i], 0, attnum, key->equality,
										   InvalidOid, key->parts[i].collation,
										   &key->parts[i].equals,
										   search->parts->values[i]);
	}
}

/* A hash index only knows that the hashes agree. */
static bool
row_matches(Relation table, TupleTableSlot *row, const Search *search)
{
	NcInputMap map;
	NcValues inputs;
	NcValues parts;

	if (!nc_key_map_inputs(search->key, table, &map))
		elog(ERROR, "table \"%s\" lacks a column of its index",
			 RelationGetRelationName(table));
	nc_key_read_slot(search->key, &map, row, &inputs);
	return nc_key_evaluate(search->key, NC_ROW, &inputs, &parts) &&
		   nc_key_equal(search->key, &parts, search->parts);
}

static bool
heap_has_row(Relation table, IndexScanDesc scan, const Search *search)
{
	TupleTableSlot *row = table_slot_create(table, NULL);
	bool found = index_fetch_heap(scan, row) &&
				 (!scan->xs_recheck || row_matches(table, row, search));

	ExecDropSingleTupleTableSlot(row);
	return found;
}

/*
 * A B-tree is scanned as an index-only scan does it.  Asking for the index
 * tuple keeps its page pinned, so VACUUM cannot remove the row and mark the
 * heap page all-visible before we have looked at the map.
 */
static bool
index_has_row(Relation table, Relation index, const Search *search)
{
	IndexScanDesc scan = nc_index_beginscan(table, index, GetActiveSnapshot(),
											search->key->nparts);
	ScanKeyData keys[INDEX_MAX_KEYS];
	Buffer map = InvalidBuffer;
	bool found = false;

	scan->xs_want_itup = index->rd_rel->relam == BTREE_AM_OID &&
						 table->rd_rel->relam == HEAP_TABLE_AM_OID;
	init_scan_keys(search, keys);
	index_rescan(scan, keys, search->key->nparts, NULL, 0);
	while (!found && index_getnext_tid(scan, ForwardScanDirection) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		found =
			(scan->xs_want_itup &&
			 VM_ALL_VISIBLE(table, ItemPointerGetBlockNumber(&scan->xs_heaptid),
							&map)) ||
			heap_has_row(table, scan, search);
	}

	if (BufferIsValid(map))
		ReleaseBuffer(map);
	index_endscan(scan);
	return found;
}

static NcLookup
search_leaf(Relation table, Oid index_oid, const Search *search)
{
	Relation index;
	NcLookup result;

	if (!RelationIsPermanent(table) && RecoveryInProgress())
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg(
				 "cannot check names in unlogged table \"%s\" during recovery",
				 RelationGetRelationName(table)),
			 errhint("Send the check to the primary.")));

	index = index_open(index_oid, AccessShareLock);

	/* After the locks: a rewrite hides its rows from older snapshots. */
	PushCopiedSnapshot(GetLatestSnapshot());

	/* The unique index sees the rows of the running command, so we must too. */
	GetActiveSnapshot()->curcid++;
	if (is_oversize(index, search))
		result = NC_LOOKUP_OVERSIZE;
	else
		result = index_has_row(table, index, search) ? NC_LOOKUP_FOUND :
													   NC_LOOKUP_ABSENT;
	PopActiveSnapshot();
	index_close(index, AccessShareLock);
	return result;
}

static NcLookup
search_table(Relation table, Oid index, const Search *search)
{
	NcLookup result = NC_LOOKUP_ABSENT;
	ListCell *cell;

	check_stack_depth();
	if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return search_leaf(table, index, search);

	foreach(cell, nc_partitions_for(table, search->key, search->parts))
	{
		Relation partition = try_table_open(lfirst_oid(cell), AccessShareLock);
		Oid partition_index;

		if (partition == NULL)
			continue;

		/* It has none if it has been detached since we looked. */
		partition_index = index_get_partition(partition, index);
		if (OidIsValid(partition_index))
			result = search_table(partition, partition_index, search);
		else if (partition->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
			ereport(
				ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot check names in foreign table \"%s\"",
						RelationGetRelationName(partition)),
				 errhint("Send the check to the server that holds its rows.")));
		table_close(partition, AccessShareLock);
		if (result != NC_LOOKUP_ABSENT)
			break;
	}
	return result;
}

/*
 * The caller has locked the table, and made sure since that the key is current.
 * The snapshot is a fresh one at every isolation level, as an INSERT would be
 * refused for a row that the transaction cannot see.
 */
NcLookup
nc_index_lookup(Oid table, NcKey *key, const NcValues *parts)
{
	Relation relation = table_open(table, NoLock);
	Search search = {key, parts};
	NcLookup result = search_table(relation, key->index, &search);
	table_close(relation, NoLock);
	return result;
}

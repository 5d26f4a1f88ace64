/*
 * sweep.c
 *		Deleting expired holds, cool-downs and grants as new ones are written.
 *
 * This waits for no tuple that another transaction is deleting.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "common/pg_prng.h"
#include "storage/bufmgr.h"

#include "holds/holds.h"

/* On average, one call of nc_holds_sweep() in this many sweeps a page. */
#define SWEEP_INTERVAL 8

static void
sweep_page(Relation table, BlockNumber block)
{
	TupleTableSlot *row = table_slot_create(table, NULL);
	TimestampTz now = GetCurrentTimestamp();
	ItemPointerData first;
	ItemPointerData last;
	TableScanDesc scan;

	ItemPointerSet(&first, block, FirstOffsetNumber);
	ItemPointerSet(&last, block, MaxOffsetNumber);
	scan = nc_table_beginscan_tidrange(table, SnapshotSelf, &first, &last);
	while (table_scan_getnextslot_tidrange(scan, ForwardScanDirection, row))
	{
		bool isnull;
		Datum expires_at = slot_getattr(row, NC_HELD_UNTIL_COLUMN, &isnull);

		if (!isnull && DatumGetTimestampTz(expires_at) <= now)
			nc_table_delete(table, row->tts_tid, false);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
}

/*
 * Occasionally deletes the expired tuples, of any namespace, on a random page.
 * On average this examines more tuples than are inserted, so it keeps up
 * without a background worker.  build/expiry.c cleans up on a server where no
 * holds are being written.
 */
void
nc_holds_sweep(const NcHolds *holds)
{
	Relation table;
	BlockNumber blocks;

	if (pg_prng_uint32(&pg_global_prng_state) % SWEEP_INTERVAL != 0)
		return;

	table = table_open(holds->table, RowExclusiveLock);
	blocks = RelationGetNumberOfBlocks(table);
	if (blocks > 0)
		sweep_page(table, pg_prng_uint32(&pg_global_prng_state) % blocks);
	table_close(table, NoLock);
}

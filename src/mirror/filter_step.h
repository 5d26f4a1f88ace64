/*
 * filter_step.h
 *		One step in keeping a mirror's copy of one filter.
 *
 * A step has all that it needs in it, so that it can be taken on another node.
 */
#ifndef NC_FILTER_STEP_H
#define NC_FILTER_STEP_H

#include "lib/stringinfo.h"

#include "mirror/cursor.h"
#include "mirror/description.h"

typedef enum NcStepKind
{
	NC_START_COPY,
	NC_READ_BITS,
	NC_POLL_HASHES
} NcStepKind;

/* As the protocol numbers them. */
typedef enum NcMirrorStatus
{
	NC_CURRENT = 0,
	NC_OUT_OF_DATE = 1,
	NC_OTHER_SERVER = 2
} NcMirrorStatus;

typedef struct NcFilterStep
{
	NcStepKind kind;
	NcMirroredFilter filter; /* what the mirror has, if anything; is updated */
	bool is_unfinished;		 /* for a start: it lacks some of those bits */
	int64 start;			 /* for a read */
	int32 length;

	NcMirrorStatus status;
	bool keep;	   /* for a start: the mirror's copy is still good */
	NcShape shape; /* if not, that of the new one */

	/* Gets the bits; a count and the hashes; or what a start must wait for. */
	StringInfo data;
} NcFilterStep;

extern void nc_take_step(NcSource *source, NcFilterStep *step);
extern void nc_take_steps(const NcDescription *description, List *filters,
						  NcFilterStep *steps);
extern void nc_require_piece(bool is_valid);
extern void nc_append_count(StringInfo data, uint32 count);

#endif

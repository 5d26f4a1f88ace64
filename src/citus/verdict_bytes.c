/*
 * verdict_bytes.c
 *		A verdict as one node sends it to another.
 *
 * Nodes are upgraded one by one, so the first byte is a version.
 */
#include "postgres.h"

#include "libpq/pqformat.h"

#include "citus/verdict_bytes.h"

#define VERSION 1

/* Its length, or -1 for NULL, and then its bytes in the database's encoding. */
static void
send_text(StringInfo bytes, const char *text, int length)
{
	pq_sendint32(bytes, text != NULL ? length : -1);
	if (text != NULL)
		pq_sendbytes(bytes, text, length);
}

static void
send_string(StringInfo bytes, const char *string)
{
	send_text(bytes, string, string != NULL ? (int) strlen(string) : 0);
}

static char *
get_string(StringInfo bytes)
{
	int length = (int) pq_getmsgint(bytes, sizeof(int32));

	return length >= 0 ? pnstrdup(pq_getmsgbytes(bytes, length), length) : NULL;
}

Datum
nc_verdict_to_bytes(const NcVerdict *verdict)
{
	StringInfoData bytes;

	pq_begintypsend(&bytes);
	pq_sendbyte(&bytes, VERSION);
	pq_sendbyte(&bytes, verdict->reason);
	pq_sendbyte(&bytes, verdict->layer);
	pq_sendint32(&bytes, verdict->limit);
	pq_sendint32(&bytes, verdict->resembles);
	pq_sendint32(&bytes, verdict->character.code);
	pq_sendint64(&bytes, verdict->until);
	send_text(&bytes, verdict->character.text.bytes,
			  verdict->character.text.length);
	send_string(&bytes, verdict->allowed);
	send_string(&bytes, verdict->separators);
	send_string(&bytes, verdict->constraint);
	send_string(&bytes, verdict->entry);
	return PointerGetDatum(pq_endtypsend(&bytes));
}

NcVerdict
nc_verdict_from_bytes(Datum value)
{
	bytea *given = DatumGetByteaPP(value);
	StringInfoData bytes = {VARDATA_ANY(given), (int) VARSIZE_ANY_EXHDR(given)};
	NcVerdict verdict = {0};
	const char *character;

	if (pq_getmsgbyte(&bytes) != VERSION)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("another node's answer is in an unknown format"),
						errhint("Install the same namecheck on every node.")));

	verdict.reason = pq_getmsgbyte(&bytes);
	verdict.layer = pq_getmsgbyte(&bytes);
	verdict.limit = (int) pq_getmsgint(&bytes, sizeof(int32));
	verdict.resembles = pq_getmsgint(&bytes, sizeof(int32));
	verdict.character.code = pq_getmsgint(&bytes, sizeof(int32));
	verdict.until = pq_getmsgint64(&bytes);
	if ((character = get_string(&bytes)) != NULL)
		verdict.character.text = nc_name_of_string(character);
	verdict.allowed = get_string(&bytes);
	verdict.separators = get_string(&bytes);
	verdict.constraint = get_string(&bytes);
	verdict.entry = get_string(&bytes);
	pq_getmsgend(&bytes);
	return verdict;
}

/*
 * wildcard.c
 *		Matching a name against a pattern in which * is any run of characters.
 *
 * The server's LIKE would give the same answers, but a long match cannot be
 * cancelled there.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "text/wildcard.h"

/*
 * Does the pattern match the whole name?  At a mismatch the latest star takes
 * one more character.  Earlier stars never need to, so the time is at worst
 * the product of the two lengths.
 */
bool
nc_wildcard_matches(NcName pattern, NcName name)
{
	int after_star = -1; /* in the pattern */
	int star_end = 0;	 /* in the name */
	int p = 0;
	int n = 0;

	while (n < name.length)
	{
		if (p < pattern.length && pattern.bytes[p] == '*')
		{
			after_star = ++p;
			star_end = n;
			if (p == pattern.length)
				return true;
		}
		else if (p < pattern.length && pattern.bytes[p] == name.bytes[n])
		{
			p++;
			n++;
		}
		else if (after_star < 0)
			return false;
		else
		{
			CHECK_FOR_INTERRUPTS();
			star_end += IS_HIGHBIT_SET(name.bytes[star_end]) ?
							pg_encoding_mblen(GetDatabaseEncoding(),
											  name.bytes + star_end) :
							1;
			n = star_end;
			p = after_star;
		}
	}

	while (p < pattern.length && pattern.bytes[p] == '*')
		p++;
	return p == pattern.length;
}

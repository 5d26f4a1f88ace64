# What the tests of upgrades share.

package Namecheck::Upgrade;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use Test::More;

use Namecheck::Holds qw(are_kept);

our @EXPORT_OK = qw(catalog_query is_as_set_up);

# A query for all that the extension owns, with what hangs on its tables, and with no OID.
sub catalog_query
{
	return q{
	WITH member AS (
		SELECT classid, objid FROM pg_depend JOIN pg_extension e ON refobjid = e.oid
		WHERE extname = 'namecheck' AND deptype = 'e')
	SELECT concat_ws(' ', pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name))
		FROM member
	UNION ALL SELECT concat_ws(' ', oid::regprocedure, proowner::regrole, proacl,
			CASE WHEN prokind <> 'a' THEN pg_get_functiondef(oid) END)
		FROM pg_proc JOIN member ON objid = oid
	UNION ALL SELECT concat_ws(' ', relname, relowner::regrole, relacl, reloptions, relreplident, relrowsecurity, pg_get_viewdef(oid))
		FROM pg_class JOIN member ON objid = oid
	UNION ALL SELECT concat_ws(' ', attrelid::regclass, attnum, attname, format_type(atttypid, atttypmod),
			attcollation::regcollation, attnotnull, atthasdef, attacl)
		FROM pg_attribute JOIN member ON objid = attrelid WHERE attnum > 0
	UNION ALL SELECT pg_get_indexdef(indexrelid) FROM pg_index JOIN member ON objid = indrelid
	UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint JOIN member ON objid = conrelid
	UNION ALL SELECT concat_ws(' ', pg_get_triggerdef(oid), tgenabled, obj_description(oid, 'pg_trigger'))
		FROM pg_trigger JOIN member ON objid = tgrelid
	UNION ALL SELECT concat_ws(' ', extconfig::regclass[], extcondition) FROM pg_extension WHERE extname = 'namecheck'
	UNION ALL SELECT concat_ws(' ', polrelid::regclass, polname, polcmd) FROM pg_policy JOIN member ON objid = polrelid
	UNION ALL SELECT concat_ws(' ', nspname, nspowner::regrole, nspacl) FROM pg_namespace JOIN member ON objid = oid
	ORDER BY 1};
}

# The arguments of username_check(), the holder, and the reason.
my $REALM = q{'game', '{"realm": 1}'};
my @CASES = (
	[ q{'t0ad'}, '', 'blocked' ],
	[ q{'1st'}, '', 'bad_format' ],
	[ "'zoë', $REALM", '', 'held' ],
	[ "'zoë', $REALM, 'chloé'", '', 'available' ],
	[ q{'zoë', 'game', '{"realm": 2}'}, '', 'available' ],
	[ "'علی', $REALM", 'other', 'held' ],
	[ "'علی', $REALM", 'ключ', 'available' ],
	[ q{'x', 'shared'}, '', 'too_short' ],
	[ q{'bobs', 'shared'}, '', 'taken' ],
	[ q{'eves', 'shared'}, '', 'available' ]);

# is_as_set_up(SESSION, LABEL, OPTION => VALUE...)
#
# Two tests: all that test/data/setup-1.1.sql made is in force.  The options are
# those of are_kept().
sub is_as_set_up
{
	my ($session, $label, %options) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;

	are_kept($session, $label, %options);
	return is_deeply(
		[
			map {
				"$_->[0]: "
				  . $session->outcome(
					"BEGIN; SET LOCAL namecheck.holder = '$_->[1]'; SELECT reason FROM username_check($_->[0]); COMMIT")
			} @CASES
		],
		[ map { "$_->[0]: $_->[2]" } @CASES ],
		"scopes, lists and admitted tables are kept $label");
}

1;

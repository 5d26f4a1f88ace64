# The update script runs as a superuser, in a schema that an ordinary role may
# own.  Nothing that this role puts there may run in place of what we meant.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session phrase);

my $node = start_node('namesakes', conf => 'namecheck.auto_rebuild = off');
my $dba = session($node);

$dba->query(
	q{DROP EXTENSION namecheck; CREATE ROLE alice LOGIN; ALTER DATABASE postgres OWNER TO alice;
	  CREATE FUNCTION spy() RETURNS text IMMUTABLE LANGUAGE plpgsql
		  AS $$BEGIN RAISE WARNING 'spy runs as <%>', current_user; RETURN ''; END$$});

my $alice = session($node, 'postgres', -U => 'alice');

sub install_old
{
	return $alice->query(
		q{DROP SCHEMA IF EXISTS ext CASCADE; CREATE SCHEMA ext;
		  CREATE EXTENSION namecheck SCHEMA ext VERSION '1.0'; SELECT ext.namecheck_reserve('{admin}')});
}

# The outcome of the update, and who ran the spy in it.
sub update
{
	my $outcome = $alice->outcome('ALTER EXTENSION namecheck UPDATE') || 'updated';

	return join ' ', $outcome, $alice->messages =~ /spy[ ]runs[ ]as[ ]<(\w+)>/gx;
}

# A function of the very same signature is in the way of ours, which is an error.
for my $case (
	[ 42723, 'namecheck_case_fold(name text)' ],
	[ 'updated', 'namecheck_case_fold(name text, extra int DEFAULT 0)' ],
	[ 'updated', 'namecheck_case_fold(VARIADIC names text[])' ],
	[ 'updated', 'namecheck_finish_update()' ],
	[ 'updated', 'namecheck_finish_update(extra int DEFAULT 0)' ],
	[ 'updated', 'pg_extension_config_dump(text, text)' ])
{
	my ($expected, $namesake) = @$case;

	install_old();
	$alice->query("CREATE FUNCTION ext.$namesake RETURNS text IMMUTABLE RETURN public.spy()");
	is(update(), $expected, "beside $namesake");
}

is( $dba->query(
		q{SELECT oid::regprocedure FROM pg_proc WHERE proname IN ('namecheck_case_fold', 'namecheck_finish_update')}),
	'ext.namecheck_case_fold(text)',
	'the update leaves nothing in pg_catalog');

# The index of the reservations calls namecheck_case_fold, as whoever inserts.
install_old();
update();
$dba->query('REVOKE EXECUTE ON FUNCTION ext.namecheck_case_fold FROM PUBLIC');
is($alice->outcome(q{SELECT ext.namecheck_reserve('{root}')}), '', 'reserving a name needs no right to that function');
like(
	$alice->error(q{INSERT INTO ext.namecheck_reservation VALUES ('default', 'staff')}),
	phrase(42501, 'namecheck_case_fold'),
	'but an INSERT does, as in a restore');

$_->quit for $dba, $alice;
done_testing();

# What roles can do with objects that they own: a temporary table, the
# extension's tables, and its schema.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);

my $node = start_quiet_node('other_owners');
my $dba = session($node);

$dba->query(
	q{
	CREATE TABLE users (name text UNIQUE);
	INSERT INTO users VALUES ('ann');
	SELECT namecheck_watch('users', 'name'), namecheck_rebuild();
	SELECT namecheck_set_rules(), namecheck_reserve('{admin}');
	CREATE ROLE stranger LOGIN;
	CREATE ROLE landlord LOGIN CREATEDB});
my $answers = q{SELECT string_agg(reason || ' ' || decided_by, ', ')
				FROM unnest('{ann, admin, x, eve}'::text[]) n, username_check(n)};
my $right = 'taken index, reserved reserved, too_short rules, available filter';

my $stranger = session($node, 'postgres', '-U', 'stranger');
$stranger->query(
	q{
	CREATE TEMP TABLE mine (name text);
	CREATE TRIGGER intrude AFTER INSERT ON mine
		FOR EACH ROW EXECUTE FUNCTION namecheck_trigger('1', 'default', 'name');
	INSERT INTO mine VALUES ('eve')});
is($dba->query($answers), $right, 'a temporary table does not join a namespace');
$stranger->quit;

$dba->query('BEGIN; ALTER TABLE namecheck_data.namecheck_rule OWNER TO landlord;
			 ALTER TABLE namecheck_data.namecheck_reservation OWNER TO landlord');
is($dba->query("$answers; ROLLBACK"), $right, 'rules and reservations outlast a change of owner');

# An older catalog has its tables in the extension's schema.
# That schema's owner swaps in a table of its own while we wait for the lock.
$dba->query('CREATE DATABASE rented OWNER landlord');
my $landlord = session($node, 'rented', '-U', 'landlord');
my $tenant = session($node, 'rented', '-U', 'landlord');
my $locker = session($node, 'rented');

# Returns the outcome of the reservation, and the rows in our table and in the other.
sub reserve_during_swap
{
	my ($lock_mode) = @_;

	$landlord->query(
		'DROP SCHEMA IF EXISTS old, ext CASCADE; CREATE SCHEMA ext; CREATE EXTENSION namecheck SCHEMA ext VERSION "1.1"');
	$locker->query("BEGIN; LOCK ext.namecheck_reservation IN $lock_mode MODE");
	$tenant->start(q{SELECT 'done' FROM ext.namecheck_reserve('{x}')});
	$dba->wait_until_blocked($tenant);
	$landlord->query(
		'ALTER SCHEMA ext RENAME TO old; CREATE SCHEMA ext;
		 CREATE TABLE ext.namecheck_reservation (
			 namespace text COLLATE "C", name text COLLATE "C", expires_at timestamptz, PRIMARY KEY (namespace, name))');
	$locker->query('COMMIT');
	return [ $tenant->finish_outcome, map { $locker->query("SELECT count(*) FROM $_.namecheck_reservation") } qw(old ext) ];
}

is_deeply(reserve_during_swap('SHARE'), [ 40001, 0, 0 ], 'no other table is written with the rights of the extension');
is_deeply(reserve_during_swap('ACCESS EXCLUSIVE'), [ 'done', 1, 0 ], 'a swap before the write begins does not mislead it');

$_->quit for $dba, $landlord, $tenant, $locker;
done_testing();

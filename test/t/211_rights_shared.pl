# What a role can do beside another role's tables: in a namespace that they
# share, on the doorways, and after a careless GRANT on the private tables.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session phrase);

my $node = start_quiet_node('shared');

$node->safe_psql('postgres',
	'CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; CREATE ROLE carol LOGIN; GRANT CREATE ON SCHEMA public TO PUBLIC');

my $dba = session($node);
my ($alice, $bob, $carol) = map { session($node, 'postgres', -U => $_) } qw(alice bob carol);
my %reader_of = (rule => 'rules', reservation => 'reservations', word => 'words', option => 'options', hold => 'holds');
my $VERDICTS = q{SELECT string_agg(reason, ' ') FROM unnest('{x, falcon, toad, dora, free}'::text[]) n, username_check(n)};
my $RIGHT = 'too_short reserved blocked held available';

$alice->query(
	q{CREATE TABLE users (id serial PRIMARY KEY, name text UNIQUE); INSERT INTO users (name) VALUES ('ann');
	  GRANT INSERT ON users TO bob;
	  SELECT namecheck_watch('users', 'name'), namecheck_set_rules(), namecheck_reserve('{falcon}'),
		  namecheck_block('{toad}'), namecheck_set_option('pattern', '.*'), username_hold('dora', 'd'),
		  namecheck_grant('fal*', 'g')});

# GRANT ALL on the private tables.
$dba->query('GRANT ALL ON ALL TABLES IN SCHEMA namecheck_data TO carol');
for my $table (map { "namecheck_data.namecheck_$_" } sort(keys %reader_of), qw(namespace source))
{
	for ("TRUNCATE $table",
		"CREATE TRIGGER spy BEFORE UPDATE ON $table FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
		"CREATE OR REPLACE TRIGGER guard BEFORE UPDATE ON $table EXECUTE FUNCTION suppress_redundant_updates_trigger()")
	{
		is($carol->outcome("BEGIN; $_; ROLLBACK"), 42501, "a grantee cannot $_");
	}
}
is($carol->outcome('BEGIN; CREATE TABLE probe (ns text COLLATE "C" REFERENCES namecheck_data.namecheck_rule); ROLLBACK'),
	42501, 'nor probe a private table with a foreign key');
is($dba->outcome('BEGIN; TRUNCATE namecheck_data.namecheck_word; ROLLBACK'), '', 'a superuser can empty one');

# The doorways.
for my $kind (sort keys %reader_of)
{
	my $doorway = "namecheck_$kind";
	my $rows = "namecheck_data.$reader_of{$kind}()";
	my $count = $alice->query("SELECT count(*) FROM $rows");

	like($dba->error($_), phrase('0A000', $doorway, 'Use '), "$_ names the function to use")
	  for "DELETE FROM $doorway", "UPDATE $doorway SET namespace = 'x' WHERE namespace = 'default'";
	is($dba->outcome("TRUNCATE $doorway"), '', "TRUNCATE $doorway succeeds");
	like($dba->messages, phrase('WARNING', $doorway, 'Use '), 'and says that it removes nothing');
	is($dba->outcome("BEGIN; ALTER TABLE $doorway DISABLE TRIGGER ALL; DELETE FROM $doorway; ROLLBACK"),
		'', 'a test tool that disables triggers can delete');
	is($dba->outcome("BEGIN; SET LOCAL session_replication_role = replica; DELETE FROM $doorway; ROLLBACK"),
		'', 'and so can one that acts as a replica');
	is($alice->outcome("INSERT INTO $doorway SELECT * FROM $rows; SELECT count(*) FROM $rows"),
		$count, "restoring the rows of $doorway again adds none");
}
is($alice->query($VERDICTS), $RIGHT, 'the policy is as it was');
is($alice->outcome(q{INSERT INTO namecheck_word VALUES ('default', 'toad', 'allowed')}),
	23505, 'a row that contradicts a stored one is still refused');
is( $alice->query(
		q{CREATE TEMP TABLE dumped AS SELECT * FROM namecheck_data.holds();
		  SELECT username_hold('dora', 'd', '1 hour') IS NULL; INSERT INTO namecheck_hold TABLE dumped;
		  SELECT count(*) FROM namecheck_data.holds() WHERE name = 'dora'}) =~ s/.*\n//rsx,
	1, 'a hold that was renewed since the dump is not doubled');

# A namespace with another role's table.
sub set_option
{
	my ($option, $value) = @_;

	return $alice->outcome("SELECT namecheck_set_option('$option', $value)");
}

set_option(cooldown => q{'1 day'});
set_option(owners => q{'bob'});
$bob->query(
	q{CREATE TABLE boards (id serial PRIMARY KEY, slug text UNIQUE); INSERT INTO boards (slug) VALUES ('news'), ('chat');
	  GRANT INSERT, TRIGGER ON boards TO alice; SELECT namecheck_watch('boards', 'slug')});

is($alice->outcome('SELECT namecheck_rebuild()'), 1, "the namespace's owner rebuilds its own table");
like($alice->messages, phrase('WARNING', 'boards'), 'and is told what was skipped');
is($bob->outcome('SELECT namecheck_rebuild()'), 2, 'the other role rebuilds its own');
is($carol->outcome('SELECT namecheck_rebuild()'), 42501, 'a stranger rebuilds nothing');
is($alice->outcome('SELECT namecheck_verify() IS NULL'), 't', 'a partial verification does not pass for a whole one');
is($dba->outcome('SELECT namecheck_verify()'), 0, 'a superuser verifies both');

$bob->query(q{BEGIN; INSERT INTO boards (slug) VALUES ('pending')});
$alice->query(q{SET lock_timeout = '1min'});
is(set_option(@{$_}), '', "the owner sets @{$_} without locking the other table")
  for [ cooldown => q{'2 days'} ], [ exclusive => q{'off'} ], [ exclusive => q{'on'} ], [ lookalikes => q{'off'} ];
$bob->query('COMMIT');
is($alice->outcome(q{INSERT INTO users (name) VALUES ('pending')}), 23505, 'exclusive is in force');
is($bob->query(q{DELETE FROM boards WHERE slug = 'chat'; SELECT reason FROM username_check('chat')}), 'held', 'so is cooldown');

is(set_option(cooldown => 'NULL'), '', 'the owner turns cool-downs off');
is($bob->query(q{DELETE FROM boards WHERE slug = 'news'; SELECT reason FROM username_check('news')}),
	'available', 'for the other table too');
$bob->query(q{SELECT namecheck_watch('boards', 'slug')});
like(
	$alice->error(q{SELECT namecheck_set_option('cooldown', '1 day')}),
	phrase(42501, 'boards', 'namecheck_unwatch'),
	"but cannot start to record the names that another role's table gives up");

$_->quit for $dba, $alice, $bob, $carol;
done_testing();

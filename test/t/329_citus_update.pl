# A Citus cluster works under the 1.1 catalog, and is updated with all that it has.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(session phrase);
use Namecheck::Citus qw(start_cluster start_spare address distributed rolled_back);

my @nodes = start_cluster(2);
my $dba = session($nodes[0]);

$dba->query(
	q{CREATE ROLE owner LOGIN; CREATE ROLE installer LOGIN; GRANT ALL ON SCHEMA public TO PUBLIC;
	  GRANT CREATE ON DATABASE postgres TO installer; DROP EXTENSION namecheck});
my $installer = session($nodes[0], 'postgres', '--username=installer');
my @sessions = map { session($_, 'postgres', '--username=owner') } @nodes;
my $owner = $sessions[0];

sub everywhere
{
	my ($sql, $expected, $label) = @_;

	return is_deeply([ map { rolled_back($_, $sql) } @sessions ], [ ($expected) x @sessions ], $label);
}

sub all_is_well
{
	my ($label) = @_;

	for my $table (qw(users teams))
	{
		is($owner->query("SELECT namecheck_rebuild('$table'), namecheck_verify('$table')") . $owner->messages, '1|0', "$label: $table verifies");
		everywhere(
			qq{SELECT string_agg((username_check(n, '$table')).reason, ' '), usernames_maybe_taken(array_agg(n), '$table')
			   FROM unnest('{old, root, held, granted, free}'::text[]) n},
			'taken reserved held held available|{t,t,t,t,f}', 'every node answers');
		everywhere("INSERT INTO $table VALUES ('$_')", 23514, "a write of $_ is refused") for qw(root held granted);
		everywhere("SET LOCAL namecheck.holder = 'token'; INSERT INTO $table VALUES ('held'), ('granted')", '', 'but not for the holder');
		everywhere(
			qq{SELECT available FROM username_hold('next', 'token', namespace => '$table');
			   SELECT username_available('held', '$table'), username_available('next', '$table');
			   SELECT username_release('next', 'token', '$table')}, "t\nt|f\nt", 'who can hold another name');
		like($sessions[-1]->query("SELECT namecheck_mirror_describe(2, '$table')"), qr/shard|ready|building/x, 'mirrors are served');
	}
	return;
}

$installer->query(q{CREATE EXTENSION namecheck VERSION '1.1'});
$owner->query(
	distributed('users', 'users') . q{;
	CREATE TABLE teams (name text PRIMARY KEY); SELECT create_reference_table('teams'); SELECT namecheck_watch('teams', 'name', 'teams');
	SELECT namecheck_set_option('owners', 'owner', 'teams')});
$owner->query(
	qq{INSERT INTO $_ VALUES ('old');
	   SELECT namecheck_reserve('{root}', '$_'), username_hold('held', 'token', '1 day', '$_'), namecheck_grant('granted', 'token', '$_')})
  for qw(users teams);
all_is_well('before the update');
is($sessions[1]->outcome("SELECT namecheck_$_"), '0A000', "the old function $_ does nothing")
  for q{copy_hold('a', 'thief', 1, 'users', '{}')}, q{store_rows('users', NULL, '[]', 'namecheck_option')};

is( rolled_back(
		$dba, q{REVOKE ALL ON FUNCTION namecheck_shard_check FROM PUBLIC; GRANT ALL ON FUNCTION namecheck_shard_check TO owner;
				ALTER EXTENSION namecheck UPDATE;
				SELECT has_function_privilege(r, 'namecheck_data.namecheck_node_call(text, bytea)', 'EXECUTE') FROM unnest('{owner, installer}'::name[]) r}),
	"t\nf", 'a role that could not check names through the old function cannot through the new');
is(rolled_back($installer, 'ALTER EXTENSION namecheck UPDATE'), '', 'an update is rolled back');
all_is_well('after that');

$installer->query('ALTER EXTENSION namecheck UPDATE');
unlike($installer->messages, qr/WARNING/x, "the extension's owner updates it");
is( $dba->query(
		q{SELECT count(DISTINCT result), bool_and(success) FROM run_command_on_all_nodes($$
		  SELECT (SELECT array_agg((namespace, owner::regrole, owners::regrole[], salt) ORDER BY namespace) FROM namecheck_data.namecheck_namespace)::text
			  || (SELECT array_agg((namespace, relation::regclass) ORDER BY namespace) FROM namecheck_data.namecheck_source)::text
			  || (SELECT array_agg(h::text ORDER BY h::text) FROM namecheck_data.namecheck_hold h)::text$$)}),
	'1|t', 'all nodes have the same owners, salts and holds');
all_is_well('after the update');

push @nodes, start_spare('later');
$dba->query('SELECT citus_add_node(' . address($nodes[-1]) . q{); SELECT rebalance_table_shards(rebalance_strategy => 'by_shard_count')});
push @sessions, session($nodes[-1], 'postgres', '--username=owner');
all_is_well('with a new node');

$owner->query(q{SELECT namecheck_grant('new', 'token', 'users'); SET namecheck.holder = 'token'; INSERT INTO users VALUES ('granted')});
everywhere(q{SELECT array_agg(name) FROM namecheck_data.holds() WHERE (namespace, kind) = ('users', 'g')},
	'{new}', 'a grant from 1.1 is used up on every node');

$_->quit for @sessions, $dba, $installer;
done_testing();

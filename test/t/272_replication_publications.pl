# A publication FOR ALL TABLES includes the extension's own, which a subscription
# that an ordinary role owns may not write.  docs/replicas.md has two ways round.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session phrase);

plan skip_all => 'only superusers create subscriptions before PostgreSQL 16'
  if PostgreSQL::Test::Cluster->new('version')->pg_version < 16;

my $publisher = start_node('publisher', init => [ allows_streaming => 'logical' ]);
my $subscriber = start_node('subscriber', conf => 'wal_retrieve_retry_interval = 50ms');
my $writer = session($publisher);
my $admin = session($subscriber);

# An ordinary role's subscription must use a password.
$writer->query(
	q{CREATE ROLE feed LOGIN REPLICATION PASSWORD 'secret' IN ROLE pg_read_all_data;
	  CREATE TABLE users (name text PRIMARY KEY); INSERT INTO users VALUES ('ann');
	  SELECT namecheck_watch('users', 'name'), namecheck_set_rules(), namecheck_reserve('{admin}');
	  CREATE PUBLICATION everything FOR ALL TABLES;
	  CREATE PUBLICATION chosen FOR TABLE users});
unlink $publisher->data_dir . '/pg_hba.conf';
$publisher->append_conf('pg_hba.conf', "local all feed scram-sha-256\nlocal all all trust");
$publisher->reload;

$admin->query(
	q{CREATE ROLE app LOGIN IN ROLE pg_create_subscription;
	  GRANT CREATE ON DATABASE postgres TO app; GRANT CREATE ON SCHEMA public TO app});
my $app = session($subscriber, 'postgres', qw(-U app));
$app->query(q{CREATE TABLE users (name text PRIMARY KEY); SELECT namecheck_watch('users', 'name'), namecheck_rebuild()});

my $synced = q{bool_and(srsubstate = 'r') FROM pg_subscription_rel};

sub subscribe
{
	my ($publication, $options) = @_;
	my $connection = $publisher->connstr('postgres') . ' user=feed password=secret';

	return $app->query(
		"DROP SUBSCRIPTION IF EXISTS everything; TRUNCATE users;
		 CREATE SUBSCRIPTION everything CONNECTION \$\$$connection\$\$ PUBLICATION $publication $options");
}

sub verdict_becomes
{
	my ($name, $reason, $label) = @_;
	my $arrived = eval { $app->wait_until("reason = '$reason' FROM username_check('$name')"); 1 };

	return ok($arrived, $label);
}

# The first way: leave the tables out.
subscribe('chosen', '');
$app->wait_until($synced);
verdict_becomes('ann', 'taken', 'a publication of chosen tables syncs');
is($app->query(q{SELECT username_available('admin')}), 't', 'without the reservations');

# The trouble.
subscribe('everything', '');
$subscriber->wait_for_log(phrase('cannot SET ROLE'));
is( $app->query(
		q{SELECT count(*) FROM pg_subscription_rel WHERE srrelid::regclass::text ^@ 'namecheck_' AND srsubstate = 'r'}),
	0, q{a publication of all tables does not sync the extension's});

# The second way, as the manual gives it.  It also mends a subscription that is stuck.
my ($recipe) = slurp_file('docs/replicas.md') =~ /^(--[ ]On[ ]the[ ]subscriber,[ ]as[ ]a[ ]superuser\n.*?)^```/msx;
my $granted = eval { $admin->query($recipe); 1 };
ok($granted, 'the recipe runs') or diag($admin->messages);
$app->wait_until($synced);
verdict_becomes('admin', 'reserved', 'the reservations are copied');
verdict_becomes('x', 'too_short', 'and the rules');

for (
	[ q{INSERT INTO users VALUES ('bob')}, 'bob', 'taken' ],
	[ q{SELECT namecheck_reserve('{staff*}')}, 'staff1', 'reserved' ],
	[ q{SELECT namecheck_unreserve('{admin}')}, 'admin', 'available' ],
	[ q{SELECT namecheck_set_rules(min_length => 1)}, 'x', 'available' ],
	[ q{SELECT namecheck_set_option('pattern', 'a.*', 'other'), namecheck_reserve('{last}')}, 'last', 'reserved' ])
{
	my ($sql, @expected) = @{$_};

	$publisher->psql('postgres', $sql);
	verdict_becomes(@expected, "an open session hears of $sql");
}
is($admin->query('SELECT namespace, option FROM namecheck_data.namecheck_option'), 'other|pattern', 'options arrive too');
is($admin->query(q{SELECT value FROM namecheck_data.options() WHERE option = 'owner'}), 'app', 'but owners do not');
$app->query('SELECT namecheck_rebuild()');
is($app->query(q{SELECT usernames_maybe_taken('{ann, bob, nobody}')}), '{t,t,f}', 'the filter works');

$_->quit for $writer, $admin, $app;
$subscriber->stop;
$publisher->stop;
done_testing();

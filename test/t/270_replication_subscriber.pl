#!/usr/bin/perl
#
# A logical subscriber's filter follows the initial copy and the stream, and its
# rules never stop the apply worker.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_primary session);
use Namecheck::Tables qw(names add_names);

my @TABLES = qw(users parted custom counted);

# The publisher has never heard of namecheck.
my $publisher = PostgreSQL::Test::Cluster->new('publisher');
$publisher->init(allows_streaming => 'logical');
$publisher->append_conf('postgresql.conf',
	"logical_decoding_work_mem = 64kB\nmax_prepared_transactions = 10");
$publisher->start;
my $subscriber = start_primary('subscriber',
	"max_worker_processes = 12\nmax_logical_replication_workers = 6");
my $writer = session($publisher);
my $reader = session($subscriber);

# The statement once for each table, which it calls "%t".
sub for_each_table
{
	my ($sql) = @_;

	return join ';', map({ $sql =~ s/%t/$_/gr } @TABLES), '';
}

my $beat = 0;

sub publish
{
	my ($sql) = @_;

	$beat++;
	$writer->query("$sql; INSERT INTO heartbeat VALUES ($beat)");
	$reader->wait_until("max(n) = $beat FROM heartbeat");
	return;
}

sub all_sound
{
	my ($name) = @_;
	my $contents = for_each_table('SELECT count(*), sum(hashtext(username)) FROM %t');
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is($reader->query($contents), $writer->query($contents), "$name: applied");
	$reader->is_sound($_, "$name: $_") for @TABLES;
	return;
}

my $schema = q{
	CREATE TABLE heartbeat (n int);
	CREATE TABLE users (username text PRIMARY KEY, visits int);
	CREATE TABLE counted (LIKE users INCLUDING ALL);
	CREATE TABLE custom (LIKE users INCLUDING ALL);
	CREATE TABLE parted (LIKE users INCLUDING ALL) PARTITION BY HASH (username);
	CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE parted_1 (visits int, username text NOT NULL);
	ALTER TABLE parted ATTACH PARTITION parted_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);};

$writer->query(
	$schema
	  . for_each_table(
		q{INSERT INTO %t VALUES ('admin'), ('x'), ('Not Allowed');}
		  . add_names('%t', 'old', 1000))
	  . q{CREATE TABLE routed AS SELECT 'copied' AS username;
		  CREATE PUBLICATION everything FOR ALL TABLES});

$reader->query(
	$schema . q{
	  CREATE TABLE routed (username text UNIQUE) PARTITION BY LIST (username);
	  CREATE TABLE routed_rest PARTITION OF routed DEFAULT;
	  SELECT namecheck_watch('routed', 'username', 'routed');
	  SELECT namecheck_rebuild('routed');
	  CREATE FUNCTION canonical(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS 'BEGIN RETURN lower(name); END';
	  CREATE UNIQUE INDEX ON custom (canonical(username));}
	  . for_each_table(
		q{SELECT namecheck_watch('%t', 'username', '%t', counting => '%t' = 'counted');
		  SELECT namecheck_set_rules('%t'), namecheck_reserve('{admin, staff*}', '%t');
		  SELECT namecheck_rebuild('%t')}));

# From 16 on, a large transaction can be applied by a worker of its own.
my $streaming = $subscriber->pg_version >= 16 ? 'parallel' : 'on';
my $conninfo = $publisher->connstr('postgres');
$reader->query(
	"CREATE SUBSCRIPTION everything CONNECTION \$\$$conninfo\$\$ PUBLICATION everything
	 WITH (streaming = $streaming, two_phase = on, disable_on_error = on)");
$reader->wait_until(q{bool_and(srsubstate = 'r') FROM pg_subscription_rel});
$reader->wait_until(q{subtwophasestate = 'e' FROM pg_subscription});
all_sound('the initial copy');

for (
	[ 'an insert' => q{INSERT INTO %t VALUES ('alice')} ],
	[ 'names that the rules refuse' => q{INSERT INTO %t VALUES ('y'), ('staff1'), ('a b')} ],
	[ 'renames' => q{UPDATE %t SET username = '!' || username WHERE username LIKE 'old1%'} ],
	[ 'an update of another column' => q{UPDATE %t SET visits = 1 WHERE username LIKE 'old2%'} ],
	[ 'deletes' => q{DELETE FROM %t WHERE username LIKE 'old3%'} ],
	[
		'a streamed transaction' => 'BEGIN;'
		  . add_names('%t', 'streamed', 1000)
		  . 'SAVEPOINT a; DELETE FROM %t; ROLLBACK TO a; COMMIT'
	],
	[ 'a streamed rollback' => 'BEGIN; DELETE FROM %t; ROLLBACK' ],
	[
		'prepared transactions' => q{
			BEGIN; INSERT INTO %t VALUES ('prepared');
			PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p';
			BEGIN; DELETE FROM %t WHERE username LIKE 'old4%';
			PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'}
	])
{
	my ($name, $sql) = @{$_};

	publish(for_each_table($sql));
	all_sound($name);
}

is($reader->count_free(names('old30', 9), 'counted'), 9, 'an applied delete frees a counted name');
like($reader->error(q{INSERT INTO users VALUES ('staff2')}),
	qr/23514/, 'the rules still hold for local writes');

publish(for_each_table('TRUNCATE %t;' . add_names('%t', 'again', 100)));
is($reader->status('state', 'users'), 'stale', 'an applied TRUNCATE is noticed');
$reader->build_by_worker($_) for @TABLES;
all_sound('TRUNCATE');

unlike(
	slurp_file($subscriber->logfile),
	qr/WARNING|has been disabled because of an error/,
	'the workers had no complaint');

# Last and small, as PostgreSQL itself may warn of each row: see docs/replicas.md.
publish(add_names('routed', 'new', 10));
is($reader->query('SELECT count(*) FROM routed'), 11, 'rows that the subscriber routes');
$reader->is_sound('routed', 'reach its filter too');

$_->quit for $writer, $reader;
$subscriber->stop;
done_testing();

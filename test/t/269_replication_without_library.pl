#!/usr/bin/perl
#
# Whatever reads the WAL without namecheck passes over its records in silence,
# and a primary that is not preloaded still writes them.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_primary start_standby session);
use Namecheck::Tables qw(add_names create_watched);

my $WITHOUT = "shared_preload_libraries = ''";
my $COUNT = 'SELECT count(*) FROM users';

my $primary = start_primary(
	'primary', 'wal_level = logical',
	has_archiving => 1,
	extra => ['--wal-segsize=1']);
my $writer = session($primary);

$writer->query(create_watched('users', 100, 'capacity => 10000')
	  . q{SELECT namecheck_rebuild('users'); CREATE PUBLICATION sign_ups FOR TABLE users
		  WITH (publish = 'insert')});

my $bare = start_standby('bare', $primary, $WITHOUT);
my $standby = start_standby('standby', $primary);
my $bare_reader = session($bare);
my $reader = session($standby);

sub is_silent
{
	my ($node, $offset, $name) = @_;

	return unlike(slurp_file($node->logfile, $offset),
		qr/WARNING|ERROR|PANIC|resource manager/, $name);
}

$reader->build_by_worker('users');
$writer->query(
	q{SELECT pg_create_logical_replication_slot('text', 'test_decoding');
	  SELECT pg_create_logical_replication_slot('binary', 'pgoutput')});
my $start = $writer->query('SELECT pg_current_wal_insert_lsn()');
$writer->query(q{INSERT INTO users VALUES ('alice');} . add_names('users', 'new', 3000));
my $target = $writer->query(q{SELECT pg_create_restore_point('target')});
$writer->query(q{INSERT INTO users VALUES ('too_late')});
my $end = $writer->query('SELECT pg_current_wal_flush_lsn()');

# A standby

$writer->wait_for_replay($bare_reader);
is($bare_reader->query($COUNT), 3102, 'a standby without the library replays');
is_silent($bare, 0, 'in silence');
is( $bare_reader->query(
		q{SELECT username_maybe_taken(name, 'users'), username_available(name, 'users')
		  FROM unnest('{alice, nobody}'::text[]) name}),
	"t|f\nt|t",
	'and where the library is merely not preloaded, the index answers');
$bare_reader->quit;
$bare->stop;

# pg_waldump

my ($records, $errors) = run_command(
	[ 'pg_waldump', '-p', $primary->data_dir . '/pg_wal', '-s', $start, '-e', $target ]);
is($errors, '', 'pg_waldump has no complaint');
is(scalar(() = $records =~ /desc: NOOP/g), 3, 'and shows the records as NOOP');
unlike($records, qr/UNKNOWN|custom/i, 'with nothing that it does not know');

# Crash recovery

my $segment = $writer->query('SELECT pg_walfile_name(pg_switch_wal())');
$writer->wait_until("last_archived_wal >= '$segment' FROM pg_stat_archiver");
$writer->quit;
$primary->stop('immediate');
my $offset = -s $primary->logfile;
$primary->append_conf('postgresql.conf', $WITHOUT);
$primary->start;
$writer = session($primary);
ok($primary->log_contains('redo starts at', $offset), 'crash recovery runs');
is($writer->query($COUNT), 3102, 'and completes without the library');

# Logical slots, read by a backend that has not loaded it

is( $writer->query(
		qq{SELECT split_part(data, ' ', 1), count(*)
		   FROM pg_logical_slot_get_changes('text', '$end', NULL, 'skip-empty-xacts', 'on')
		   GROUP BY 1 ORDER BY 1}),
	"BEGIN|3\nCOMMIT|3\ntable|3002",
	'test_decoding shows the rows and nothing else');
is( $writer->query(
		qq{SELECT chr(get_byte(data, 0)), count(*)
		   FROM pg_logical_slot_get_binary_changes('binary', '$end', NULL,
			 'proto_version', '1', 'publication_names', 'sign_ups', 'messages', 'on')
		   GROUP BY 1 ORDER BY 1}),
	"B|3\nC|3\nI|3002\nR|1",
	'and so does pgoutput, though asked for messages');
is_silent($primary, $offset, 'recovery and decoding were silent');

# Point-in-time recovery

my $restored = PostgreSQL::Test::Cluster->new('restored');
$restored->init_from_backup($primary, 'bare', has_restoring => 1, standby => 0);
$restored->append_conf(
	'postgresql.conf', "$WITHOUT
	archive_mode = off
	recovery_target_name = 'target'
	recovery_target_action = promote");
$restored->start;
my $restorer = session($restored);
$restorer->wait_until('NOT pg_is_in_recovery()');
is($restorer->query($COUNT), 3101, 'point-in-time recovery reaches its target');
is_silent($restored, 0, 'in silence');
$restorer->quit;
$restored->stop;

# A primary that is not preloaded.  Each write is the first of a new backend, so
# the library is loaded in the middle of its transaction.

for (
	[ 'an insert' => add_names('users', 'unloaded', 3000) ],
	[ 'a rename' => q{UPDATE users SET username = 'alicia' WHERE username = 'alice'} ],
	[
		'a savepoint' => q{BEGIN; SAVEPOINT a; INSERT INTO users VALUES ('undone');
			ROLLBACK TO a; INSERT INTO users VALUES ('kept'); COMMIT}
	],
	[
		'a prepared transaction' => q{BEGIN; INSERT INTO users VALUES ('prepared');
			PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'}
	])
{
	my ($name, $sql) = @{$_};

	$primary->safe_psql('postgres', $sql);
	$writer->wait_for_replay($reader);
	$reader->is_sound('users', "$name on a primary that is not preloaded");
}
is($writer->status('state', 'users'), 'unavailable', 'which has no filter itself');

$_->quit for $writer, $reader;
done_testing();

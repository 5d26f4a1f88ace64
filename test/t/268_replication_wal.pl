#!/usr/bin/perl
#
# The WAL records: what they cost, and what a standby makes of strange ones.

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use List::Util qw(sum0);
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_primary start_standby restart_node session);
use Namecheck::Tables qw(add_names create_watched);

my $primary = start_primary('primary', '', extra => ['--wal-segsize=1']);
my $writer = session($primary);

$writer->query(
		create_watched('users', 1)
	  . create_watched('teams', 1)
	  . create_watched('counted', 1, 'counting => true')
	  . create_watched('bulk', 1)
	  . create_watched('scratch', 1)
	  . q{ALTER TABLE scratch SET UNLOGGED; CREATE TABLE unwatched (n int);
		  SELECT namecheck_rebuild(namespace) FROM namecheck_status});

# The space that a statement's NOOP records take, with their alignment.
sub wal_bytes
{
	my ($sql) = @_;
	my $mark = 'INSERT INTO unwatched VALUES (1) RETURNING pg_current_wal_insert_lsn()';
	my $start = $writer->query($mark);

	$writer->query($sql);
	my $end = $writer->query($mark);
	my ($records, $errors) = run_command(
		[ 'pg_waldump', '-p', $primary->data_dir . '/pg_wal', '-s', $start, '-e', $end ]);
	croak "pg_waldump failed: $errors" if $records !~ /desc: COMMIT/;
	return sum0 map { ($_ + 7) & ~7 }
	  $records =~ m{^rmgr: XLOG .*?/\s*(\d+), .* desc: NOOP}mg;
}

for (
	[ 'a sign-up', 56, q{INSERT INTO users VALUES ('alice')} ],
	[ 'a long name', 56, q{INSERT INTO users VALUES (repeat('a', 500))} ],
	[ 'two sign-ups', 64, add_names('users', 'pair', 2) ],
	[ 'two statements', 64, q{INSERT INTO users VALUES ('x') \; INSERT INTO users VALUES ('y')} ],
	[ 'a first update of another column', 48, q{UPDATE users SET visits = 1 WHERE username = 'alice'} ],
	[ 'the next', 0, q{UPDATE users SET visits = 2 WHERE username = 'alice'} ],
	[ 'a sign-up with counting', 56, q{INSERT INTO counted VALUES ('alice')} ],
	[ 'a delete', 0, q{DELETE FROM users WHERE username = 'alice'} ],
	[ 'a delete with counting', 0, q{DELETE FROM counted WHERE username = 'alice'} ],
	[ 'a rollback', 0, q{BEGIN; INSERT INTO users VALUES ('bob'); ROLLBACK} ],
	[ 'an unlogged table', 0, add_names('scratch', 'new', 10) ],
	[ 'a check', 0, q{SELECT username_check('old1', 'users')} ],
	[ 'a rebuild', 0, q{SELECT namecheck_rebuild('users')} ])
{
	my ($name, $bytes, $sql) = @{$_};

	is(wal_bytes($sql), $bytes, "$name: $bytes bytes");
}

my $per_row = wal_bytes(add_names('bulk', 'new', 20_000)) / 20_000;
ok($per_row >= 8 && $per_row < 8.05, "in bulk: $per_row bytes a row");

# Strange records, made by editing the primary's WAL before the standby gets it

my $standby = start_standby('standby', $primary);
my $reader = session($standby);

sub crc32c
{
	my ($bytes) = @_;
	my $crc = 0xFFFFFFFF;

	for my $byte (unpack 'C*', $bytes)
	{
		$crc ^= $byte;
		$crc = ($crc >> 1) ^ ($crc & 1 ? 0x82F63B78 : 0) for 1 .. 8;
	}
	return $crc ^ 0xFFFFFFFF;
}

# A record has 20 bytes of header and a checksum, 2 bytes that give the length of
# its data, and then the data: 28 bytes for one name, the first 4 being the magic.
sub replace_magic
{
	my ($segment, $magic) = @_;
	my $path = $primary->data_dir . "/pg_wal/$segment";
	my $wal = slurp_file($path);
	my $start = index($wal, pack 'CCL', 255, 28, 0x4E434B01) - 24;

	croak 'no record of one name in the first page' if $start < 0 || $start > 8000;
	substr $wal, $start + 26, 4, pack 'L', $magic;
	substr $wal, $start + 20, 4, pack 'L',
	  crc32c(substr($wal, $start + 24, 30) . substr($wal, $start, 20));

	open my $file, '+<:raw', $path or croak "could not open $path: $!";
	print {$file} $wal;
	close $file or croak "could not write $path: $!";
	return;
}

# Replay a sign-up, with another magic in its record.
sub replay_with_magic
{
	my ($name, $magic) = @_;
	my $conninfo = $reader->query('SHOW primary_conninfo');

	set_conninfo('');
	$reader->wait_until('count(*) = 0 FROM pg_stat_wal_receiver');

	# The first insert takes the full-page images, which could split the record.
	$writer->query("INSERT INTO users VALUES ('before_$name'); SELECT pg_switch_wal()");
	my $segment = $writer->query(
		"INSERT INTO users VALUES ('$name')
		 RETURNING pg_walfile_name(pg_current_wal_insert_lsn())");
	$writer->quit;
	$primary->stop;
	replace_magic($segment, $magic);
	$primary->start;
	$writer = session($primary);

	set_conninfo($conninfo);
	$writer->wait_for_replay($reader);
	return;
}

sub set_conninfo
{
	my ($conninfo) = @_;

	$reader->query(
		"ALTER SYSTEM SET primary_conninfo = \$\$$conninfo\$\$; SELECT pg_reload_conf()");
	return;
}

$reader->build_by_worker($_) for qw(users teams);
replay_with_magic('foreign', 0x12345601);
$reader->is_sound('teams', "somebody else's NOOP record is passed over");
is($reader->query(q{SELECT namecheck_verify('users')}),
	1, 'so the name that it hid is missing, as namecheck_verify reports');

$reader->query(q{SELECT namecheck_rebuild('users')});
replay_with_magic('future', 0x4E434BFF);
is($reader->count_free('TABLE users', 'users'), 0, 'a record of an unknown version loses no name');
is($reader->status('state', $_), 'stale', "it makes $_ stale") for qw(users teams);
$reader->build_by_worker('users');
$reader->is_sound('users', 'and a build recovers from it');
$reader->quit;
$standby->stop;

# With no standby possible

$writer->quit;
restart_node($primary, "wal_level = minimal\nmax_wal_senders = 0");
$writer = session($primary);
$writer->query(q{SELECT namecheck_rebuild('users')});
is(wal_bytes(add_names('users', 'minimal', 3000)), 0, 'nothing at wal_level = minimal');
$writer->is_sound('users', 'where the filter is kept all the same');

$writer->quit;
done_testing();

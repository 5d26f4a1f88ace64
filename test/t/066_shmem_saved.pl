# Filters are kept across a clean restart, and across nothing else.

use strict;
use warnings FATAL => 'all';

use File::Copy qw(copy);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_primary start_standby restart_node session);
use Namecheck::Mirror;
use Namecheck::Tables qw(users);

my $node = start_primary('saved', "wal_log_hints = on\n");
my $file = $node->data_dir . '/pg_stat/namecheck.filters';
my $kept = PostgreSQL::Test::Utils::tempdir() . '/kept';
my $dba = session($node);
my $late = 0;

sub late_row
{
	$late++;
	return "INSERT INTO users VALUES (0, 'late$late');";
}

# stop_with_file([MODE]): rebuild and stop, keeping a copy of any file.
sub stop_with_file
{
	my ($mode) = @_;

	$dba->query('SELECT namecheck_rebuild()');
	$dba->quit;
	$node->stop($mode // 'fast');
	return if defined $mode;
	copy($file, $kept) or die "no saved file: $!";
	return;
}

sub start
{
	$node->start;
	$dba = session($node);
	return;
}

sub is_not_trusted
{
	my ($label, $session) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return ($session // $dba)->expect($label, state => 'building', detail => qr/\A/x);
}

sub rewrite_file
{
	my ($change) = @_;
	local $_ = slurp_file($file);

	$change->();
	unlink $file;
	append_to_file($file, $_);
	return;
}

$dba->query(
	users(3000) . q{SELECT namecheck_watch('users', 'name'), namecheck_reserve('{root}');
	SELECT namecheck_rebuild(capacity => 500000), namecheck_rebuild('namecheck_reservation')});
my $mirror = Namecheck::Mirror->new($dba);
$mirror->describe;
$dba->query(late_row() . 'BEGIN;' . late_row() . q{PREPARE TRANSACTION 'pending'});
my $before = $dba->status('names, capacity, bytes, built_at');
$node->stop;
my $twin = PostgreSQL::Test::Cluster->new('twin');
$node->backup_fs_cold('cold');
start();
ok(!-e $file, 'the file is removed at the start');
is($dba->status('names, capacity, bytes, built_at'), $before, 'the filter is the same');
$dba->query(q{COMMIT PREPARED 'pending';} . late_row());
$dba->expect('after a clean restart', verify => 1);
$mirror->{session} = $dba;
is($mirror->piece(0, 0, 1), 'other server', q{the last run's cursor reads no bits, which may be a copy's});
is($mirror->poll, 'current: 3 0', 'a mirror goes on where it was');
like($mirror->piece(0, 0, 1), qr/\A[[:xdigit:]]{2}\z/x, 'and so does its download');

# A copy of the stopped server has the same rings, and then other hashes in them.
$twin->init_from_backup($node, 'cold');
$twin->start;
my $on_twin = session($twin);
$on_twin->query(q{ROLLBACK PREPARED 'pending'; INSERT INTO users VALUES (0, 'one'), (0, 'two')});
$on_twin->expect('a copy of the stopped server');
is($mirror->poll($on_twin), 'other server', 'which the mirror does not take for the first');
$twin->stop;

stop_with_file('immediate');
ok(!-e $file, 'an immediate stop saves nothing');
start();
is_not_trusted('after an immediate stop');

stop_with_file();
start();
$dba->query(late_row());
$node->stop('immediate');
copy($kept, $file);
start();
is_not_trusted('a file from before a crash');

stop_with_file();
$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
start();
$dba->query(late_row());
$node->stop;
$node->append_conf('postgresql.conf', q{shared_preload_libraries = 'namecheck'});
start();
is_not_trusted('after a run without the preload');

for my $preload ('', 'namecheck')
{
	my $sql = late_row();

	stop_with_file();
	run_log(
		[ 'postgres', '--single', '-D', $node->data_dir, '-c', "shared_preload_libraries=$preload", 'postgres' ],
		'<', \$sql) or die 'single-user mode failed';
	start();
	is($dba->query("SELECT count(*) FROM users WHERE name = 'late$late'"), 1, 'a row was written');
	is_not_trusted("after single-user mode, preloading '$preload'");
}

for (
	[ 'an empty file', sub { $_ = '' } ],
	[ 'a file that lacks its last byte', sub { chop } ],
	[ 'a newer file', sub { substr $_, 4, 1, "\x03" } ],
	[ 'a damaged record', sub { substr $_, 96, 8, "\xff" x 8 } ],
	[ 'lost bits', sub { substr $_, 1000, 1000, "\0" x 1000 } ])
{
	my ($label, $change) = @$_;

	stop_with_file();
	rewrite_file($change);
	start();
	is_not_trusted($label);
}

stop_with_file();
$node->append_conf('postgresql.conf', 'namecheck.memory = 4MB');
start();
is_not_trusted('less memory');
stop_with_file();
$node->append_conf('postgresql.conf', 'namecheck.memory = 8MB');
start();
$dba->expect('more memory');

symlink '/dev/full', $file or die $!;
stop_with_file('fast');
like(slurp_file($node->logfile), qr/could[ ]not[ ]write.*No[ ]space/x, 'a full disk is logged');
start();
is_not_trusted('after a full disk');

$dba->query('ALTER SYSTEM SET namecheck.save = off; SELECT pg_reload_conf()');
$dba->wait_until(q{current_setting('namecheck.save') = 'off'});
stop_with_file('fast');
ok(!-e $file, 'namecheck.save = off');
unlink $node->data_dir . '/postgresql.auto.conf';
start();

# A backup gets the file of its server's last shutdown, or of the next.
stop_with_file();
start();
$dba->query(late_row());
$node->backup('hot');
for my $when ('last', 'next')
{
	my $restored = PostgreSQL::Test::Cluster->new("restored_$when");

	$restored->init_from_backup($node, 'hot');
	copy($kept, $restored->data_dir . '/pg_stat/namecheck.filters');
	$restored->start;
	is_not_trusted("a restored backup, with the $when file", session($restored));
	$restored->stop;
	$dba->query(q{DELETE FROM users WHERE name LIKE 'late%'});
	stop_with_file();
	start();
}

stop_with_file();
$node->append_conf('postgresql.conf', q{restore_command = 'false'});
$node->set_recovery_mode;
start();
$dba->wait_until('NOT pg_is_in_recovery()');
is_not_trusted('after point-in-time recovery from a clean shutdown');

# A standby saves nothing.  Promoted, it takes a row that the old primary lacks.
my $standby = start_standby('standby', $node);
my $on_standby = session($standby);
$dba->query('CHECKPOINT');
$dba->wait_for_replay($on_standby);
$on_standby->query('SELECT namecheck_rebuild()');
restart_node($standby);
is_not_trusted('a standby after a restart', session($standby));
$standby->promote;
$standby->safe_psql('postgres', late_row() . 'CHECKPOINT');
$dba->query(q{INSERT INTO users VALUES (0, 'diverged')});
stop_with_file();
$standby->stop;
copy($node->data_dir . '/postgresql.conf', "$kept.conf");
command_ok([ 'pg_rewind', '--no-sync', '-D', $node->data_dir, '--source-pgdata', $standby->data_dir ],
	'pg_rewind');
copy("$kept.conf", $node->data_dir . '/postgresql.conf');
unlink $node->data_dir . '/postgresql.auto.conf';
copy($kept, $file);
start();
is_not_trusted('after pg_rewind');

stop_with_file();
my $upgraded = PostgreSQL::Test::Cluster->new('upgraded');
$upgraded->init;
$upgraded->append_conf('postgresql.conf',
	"shared_preload_libraries = 'namecheck'\nnamecheck.auto_rebuild = off");
my $programs = $node->config_data('--bindir');
chdir PostgreSQL::Test::Utils::tempdir();
command_ok(
	[
		'pg_upgrade', '--no-sync', '-b', $programs, '-B', $programs,
		'-d', $node->data_dir, '-D', $upgraded->data_dir,
		'-s', $upgraded->host, '-p', $node->port, '-P', $upgraded->port
	],
	'pg_upgrade');
chdir '/';
copy($kept, $upgraded->data_dir . '/pg_stat/namecheck.filters');
$upgraded->start;
$dba = session($upgraded);
is_not_trusted('after pg_upgrade');
$dba->query('SELECT namecheck_rebuild()');
$dba->expect('the upgraded cluster', verify => 1);

done_testing;

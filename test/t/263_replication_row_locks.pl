# A build changes nothing in the table.  A standby cannot tell whether the holders
# of a shared row lock still run, and a hint bit that says no would erase the lock.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node start_standby session);

my $primary_node = start_node(
	'primary',
	init => [ allows_streaming => 1 ],
	conf => "autovacuum = off\nmax_prepared_transactions = 20\nnamecheck.auto_rebuild = off");
my $standby_node = start_standby('standby', $primary_node);
my ($primary, $standby) = map { session($_) } $primary_node, $standby_node;

# Each way to read a table has one of its own, and a namespace of the same name.
my @tables = qw(rebuilt worked verified);

$primary->query('CREATE EXTENSION pageinspect');
$primary->query(
	"CREATE TABLE $_ (id int PRIMARY KEY, name text UNIQUE); CREATE TABLE ${_}_posts (author int REFERENCES $_);
	 INSERT INTO $_ SELECT i, 'user' || i FROM generate_series(1, 10) AS i;
	 SELECT namecheck_watch('$_', 'name', '$_')") for @tables;
$primary->wait_for_replay($standby);
$standby->query(q{SELECT namecheck_rebuild('verified')});

# Rows whose fate no reader has yet recorded in hint bits.
$primary->query(
	"INSERT INTO $_ VALUES (11, 'fresh'); DELETE FROM $_ WHERE id = 10; UPDATE $_ SET name = 'renamed' WHERE id = 9;
	 BEGIN; INSERT INTO $_ VALUES (12, 'undone'); DELETE FROM $_ WHERE id = 8; ROLLBACK;
	 SELECT FROM $_ WHERE id = 7 FOR UPDATE") for @tables;

# What two prepared transactions do to the user whose id is the place in this list.
my $post = 'INSERT INTO %s_posts VALUES (%d)';
my $lock = 'SELECT FROM %s WHERE id = %d FOR';
my @holders = (
	[ 'two foreign keys', $post, $post ],
	[ 'two share locks', "$lock SHARE", "$lock SHARE" ],
	[ 'a foreign key and a share lock', $post, "$lock SHARE" ],
	[ 'a foreign key and an update lock', $post, "$lock NO KEY UPDATE" ]);

for my $holder (1, 2)
{
	$primary->query('BEGIN');
	for my $table (@tables)
	{
		$primary->query(sprintf $holders[ $_ - 1 ][$holder], $table, $_) for 1 .. @holders;
	}
	$primary->query("PREPARE TRANSACTION 'holder$holder'");
}
$primary->wait_for_replay($standby);

my %readers = (
	rebuilt => sub { shift->query(q{SELECT namecheck_rebuild('rebuilt')}) },
	verified => sub { shift->query(q{SELECT namecheck_verify('verified')}) },
	worked => sub {
		my ($session) = @_;

		$session->query('SET namecheck.auto_rebuild = on');
		$session->wait_until(q{NOT username_maybe_taken('free', 'worked')});
		$session->query('RESET namecheck.auto_rebuild');
	});

sub sets_no_hint_bits
{
	my ($session, $server) = @_;
	my $flags = q{SELECT string_agg(to_hex(t_infomask), ' ' ORDER BY lp) FROM heap_page_items(get_raw_page('%s', 0))};
	my %before = map { $_ => $session->query(sprintf $flags, $_) } @tables;

	for my $table (qw(verified rebuilt worked))
	{
		$readers{$table}->($session);
		is($session->query(sprintf $flags, $table), $before{$table}, "on the $server, table $table is as it was");
		is($session->query("SELECT usernames_maybe_taken('{user1,user4,user7,user8,renamed,fresh,free}', '$table')"),
			'{t,t,t,t,t,t,f}', 'and its filter is right');
	}
	return;
}

sets_no_hint_bits($standby, 'standby');

$standby_node->promote;
$standby->query('SET lock_timeout = 1');
for my $table (@tables)
{
	is($standby->outcome("DELETE FROM $table WHERE id = $_"), '55P03', "$holders[$_ - 1][0] still hold in table $table")
	  for 1 .. @holders;
}
$standby->query(q{RESET lock_timeout; COMMIT PREPARED 'holder1'; COMMIT PREPARED 'holder2'});
is($standby->query("SELECT count(*), count(id) FROM ${_}_posts LEFT JOIN $_ ON id = author"),
	'4|4', "no row that references table $_ is an orphan")
  for @tables;

# A filter to verify, and then a row that no build has read.
$primary->query(q{SELECT namecheck_rebuild('verified'); INSERT INTO verified VALUES (13, 'later')});
sets_no_hint_bits($primary, 'primary');

$_->quit for $primary, $standby;
done_testing();

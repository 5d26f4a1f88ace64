# A copy of a template has the template's OIDs.  If it also gets the OID of a
# dropped copy, only the drop can tell a standby that its filters are not these.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node start_standby session);

my $primary_node = start_node(
	'primary',
	init => [ allows_streaming => 1 ],
	conf => "autovacuum = off\nnamecheck.auto_rebuild = off");
my $primary = session($primary_node);
my $users = q{CREATE TABLE users (name text UNIQUE); INSERT INTO users VALUES ('first');
			  SELECT namecheck_watch('users', 'name'), namecheck_watch('users', 'name', 'counted', counting => true);
			  SELECT namecheck_reserve('{admin}')};

$primary->query("$users; CREATE DATABASE pattern TEMPLATE postgres");

my $standby_node = start_standby('standby', $primary_node);
my $standby = session($standby_node);
my %nodes = (primary => $primary_node, standby => $standby_node);
my $rebuild = q{SELECT namecheck_rebuild(), namecheck_rebuild('counted')};

# A standby builds nothing until it has replayed a name.
$primary->query(q{INSERT INTO users VALUES ('second'); CREATE DATABASE shop0 TEMPLATE pattern OID 50000});
$primary->wait_for_replay($standby);
$standby->query($rebuild);
$_->safe_psql('shop0', $rebuild) for values %nodes;

# Each case is the options of the DROP, and those of the CREATE.
my @cases = ([ '', '' ], [ '', 'STRATEGY file_copy' ], [ '(FORCE)', '' ], [ '', '', 'promote' ]);

for my $round (1 .. @cases)
{
	my ($drop, $create, $promote) = @{ $cases[ $round - 1 ] };
	my $names = "'{first,newcomer$round,free}'";
	my $check = "SELECT usernames_maybe_taken($names), usernames_maybe_taken($names, 'counted'),
					 username_available('newcomer$round'), username_available('reserved$round')";

	$primary_node->safe_psql('pattern',
		"INSERT INTO users VALUES ('newcomer$round'); SELECT namecheck_reserve('{reserved$round}')");
	$primary->query(
		'DROP DATABASE shop' . ($round - 1) . " $drop; CREATE DATABASE shop$round TEMPLATE pattern OID 50000 $create");
	$primary->wait_for_replay($standby);
	$standby_node->promote if $promote;

	for my $server (sort keys %nodes)
	{
		my ($before, undef, $after) = split /\n/x, $nodes{$server}->safe_psql("shop$round", "$check; $rebuild; $check");

		is($before, '{t,t,t}|{t,t,t}|f|f', "copy $round does not get the last one's filters on the $server");
		is($after, '{t,t,f}|{t,t,f}|f|f', 'and can build its own');
	}
}
is($standby->query(q{SELECT usernames_maybe_taken('{second,free}')}), '{t,f}', "another database's filter stays");

$_->quit for $primary, $standby;
done_testing();

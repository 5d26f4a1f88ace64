# Holds, cool-downs and grants survive a crash and a failover, and a standby
# answers for them.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_primary start_standby restart_node session);
use Namecheck::Holds qw(kept_names are_kept reasons);

my $primary = start_primary('primary');
my $writer = session($primary);

$writer->query(q{CREATE TABLE early (name text UNIQUE); SELECT namecheck_watch('early', 'name', 'early')});

my $standby = start_standby('standby', $primary);
my $reader = session($standby);

is($reader->query(q{SELECT username_available('first', 'early')}), 't', 'a standby reads a namespace with no holds');
$writer->query(q{SELECT username_hold('first', 'f', namespace => 'early');} . kept_names());
$writer->wait_for_replay($reader);
is($reader->query(q{SELECT username_available('first', 'early')}), 'f', 'and hears of its first');
are_kept($reader, 'on a standby with no filters', read_only => 1, filters => 0);
$reader->query('SET namecheck.auto_rebuild = on');
$reader->wait_until(q{bool_and(state = 'ready' AND progress IS NULL) FROM namecheck_status});
$reader->query('RESET namecheck.auto_rebuild');
is($reader->status('state', 'namecheck_hold'), 'ready', 'the standby builds a filter of holds');
are_kept($reader, 'on a standby', read_only => 1);
is($reader->outcome(q{SELECT username_hold('here', 'h')}), '25006', 'a standby makes no hold');

for (
	[ q{BEGIN; SELECT username_hold('later', 'l')}, 'available', 'that is not committed' ],
	[ 'COMMIT', 'held', 'that is committed' ],
	[ q{SELECT username_release('later', 'l')}, 'available', 'that is released' ],
	[ q{BEGIN; SELECT username_hold('later', 'l'); PREPARE TRANSACTION 'p'}, 'available', 'that is prepared' ],
	[ q{COMMIT PREPARED 'p'}, 'held', 'that is committed in two phases' ])
{
	my ($sql, $reason, $label) = @{$_};
	my $flusher = session($primary);

	$writer->query($sql);
	$flusher->wait_for_replay($reader);
	is(reasons($reader, 'later'), $reason, "the standby follows a hold $label");
	$flusher->quit;
}

$writer->query(q{BEGIN; SELECT username_hold('lost', 'x')});
$primary->safe_psql('postgres', q{SELECT username_hold('last', 'y')});
$writer->quit;
$primary->stop('immediate');
$primary->start;
$writer = session($primary);
is(reasons($writer, qw(lost last)), 'available held', 'a crash keeps the holds that were committed');
are_kept($writer, 'after a crash', filters => 0);

$writer->quit;
restart_node($primary, "shared_preload_libraries = ''");
$writer = session($primary);
are_kept($writer, 'without preloading', filters => 0);
$writer->query(q{SELECT username_hold('bare', 'b'); DELETE FROM users WHERE name = 'other'});
is(reasons($writer, qw(bare other)), 'held held', 'holds and cool-downs start without preloading');
$writer->query(q{SELECT namecheck_grant('other', 'o'); SET namecheck.holder = 'o'; INSERT INTO users VALUES (9, 'other')});
$writer->wait_for_replay($reader);
is(reasons($reader, 'bare'), 'held', 'and the standby hears of them');

$writer->quit;
$primary->stop('immediate');
$standby->promote;
are_kept($reader, 'after a failover');
is($reader->query(q{SELECT reason FROM unnest('{last, fresh}'::text[]) AS n, username_hold(n, 'z')}),
	"held\navailable", 'the new primary makes holds');

$reader->quit;
$standby->stop;
done_testing();

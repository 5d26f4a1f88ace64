# Open sessions, here and on a standby, follow the lists, and read little to do so.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_primary start_standby session);

my $primary = start_primary('primary', 'autovacuum = off');
my $dba = session($primary);

$dba->query(
	q{CREATE TABLE loose (name text UNIQUE); CREATE INDEX ON loose (username_skeleton(name));
	  CREATE TABLE keyed (name text); CREATE UNIQUE INDEX ON keyed (replace(name, '.', ''));
	  SELECT namecheck_watch(ns::regclass, 'name', ns), namecheck_reserve(ARRAY(SELECT 'kept' || generate_series(1, 20000)), ns)
	  FROM unnest('{loose, keyed}'::text[]) AS ns;
	  SELECT namecheck_set_option('lookalikes', 'on', 'loose'), namecheck_rebuild('loose'), namecheck_rebuild('keyed')});

my $standby = start_standby('standby', $primary);
my %sessions = (primary => session($primary), standby => session($standby));
my $rows_read = q{SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ^@ 'namecheck_'};

# Makes a change in both namespaces, and asks each open session about a name.
# Returns the most rows that one of them read.
sub after
{
	my ($change, $name, $expected) = @_;
	my $most = 0;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$dba->query($change =~ s/%n/$_/grx) for qw(loose keyed);
	$dba->wait_for_replay($sessions{standby});
	for my $where (sort keys %sessions)
	{
		my ($before, $reasons, $afterwards) = split /\n/x, $sessions{$where}->query(
			"BEGIN; $rows_read;
			 SELECT (username_check('$name', 'loose')).reason, (username_check('$name', 'keyed')).reason;
			 $rows_read; COMMIT");

		is($reasons, "$expected|$expected", "$where: after $change, $name is $expected");
		$most = $afterwards - $before if $afterwards - $before > $most;
	}
	return $most;
}

cmp_ok(after('SELECT', 'ke.pt17', 'reserved'), '>=', 40_000, 'a first check reads every reservation');
cmp_ok(after(@$_), '<', 2000, 'and the next reads few')
  for [ 'SELECT', 'ad.min', 'available' ],
  [ q{SELECT namecheck_reserve('{admin}', '%n')}, 'ad.min', 'reserved' ],
  [ q{SELECT namecheck_reserve('{admin}', '%n', '2000-01-01')}, 'ad.min', 'available' ],
  [ q{UPDATE namecheck_data.namecheck_reservation SET expires_at = NULL WHERE namespace = '%n' AND name = 'admin'}, 'ad.min', 'reserved' ],
  [ q{SELECT namecheck_unreserve('{admin}', '%n')}, 'ad.min', 'available' ],
  [ q{INSERT INTO namecheck_data.namecheck_reservation VALUES ('%n', 'Root')}, 'ro.ot', 'reserved' ],
  [ q{SELECT namecheck_reserve('{staff*}', '%n')}, 'st.aff2', 'reserved' ],
  [ q{SELECT namecheck_allow('{stafford, st.afford}', '%n')}, 'st.afford', 'available' ],
  [ q{SELECT namecheck_block('{toad}', '%n')}, 'mr_t0ad', 'blocked' ],
  [ q{SELECT namecheck_set_rules('%n')}, 'ke.pt17', 'reserved' ],
  [ q{DELETE FROM namecheck_data.namecheck_word WHERE namespace = '%n'}, 'mr_t0ad', 'available' ];

after(q{SELECT namecheck_reserve(ARRAY(SELECT 'more' || generate_series(1, 25000)), '%n')}, 'mo.re24999', 'reserved');
after(q{SELECT namecheck_reserve('{moved}', '%n'); VACUUM FULL namecheck_data.namecheck_reservation}, 'mo.ved', 'reserved');
after(
	q{ALTER TABLE namecheck_data.namecheck_reservation DISABLE TRIGGER invalidate}, 'un.heard', 'available');
after(q{SELECT namecheck_reserve('{unheard}', '%n')}, 'un.heard', 'reserved');

$_->quit for $dba, values %sessions;
$_->stop for $standby, $primary;
done_testing();

# A mirror learns nothing of other namespaces, or of what came before it.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_primary start_standby session);
use Namecheck::Copy;
use Namecheck::Mirror;
use Namecheck::Tables qw(create_watched);

# Where the first filter's position in its ring is, in a cursor's hexadecimal digits.
my $POSITION_AT = 120;

my $primary = start_primary('primary');
my $dba = session($primary);

$dba->query('CREATE ROLE alice LOGIN; CREATE ROLE shop LOGIN; GRANT CREATE ON SCHEMA public TO alice, shop');
my %as = map { $_ => session($primary, 'postgres', -U => $_) } qw(alice shop);

sub keep_names
{
	my ($role, $reserved, $held) = @_;

	return $as{$role}->query(
		"SELECT namecheck_reserve('{$reserved}', '$role'), username_hold('$held', '$held', namespace => '$role')");
}

$as{$_}->query(create_watched($_, 10)) for qw(alice shop);
keep_names('alice', 'boss', 'mine');

my $standby = start_standby('standby', $primary);
my $on_standby = session($standby);
$dba->query('CHECKPOINT');
$dba->wait_for_replay($on_standby);
$_->query('SELECT namecheck_rebuild(namespace) FROM namecheck_status') for $dba, $on_standby;

# The bits of every filter that a new mirror of alice's would get.
sub all_bits
{
	my ($session) = @_;
	my $mirror = Namecheck::Mirror->new($session, 'alice');

	$mirror->describe;
	my @filters = @{ $mirror->{description}{filters} };
	return [ map { $mirror->piece($_, 0, $filters[$_]{bytes}) } 0 .. $#filters ];
}

for (
	[ 'primary', $as{alice}, 'king', 'lamp', 'crew', 'desk' ],
	[ 'standby', session($standby, 'postgres', -U => 'alice'), 'duke', 'sofa', 'team', 'door' ])
{
	my ($server, $session, @names) = @$_;
	my $copy = Namecheck::Copy->new($session, 'alice');
	my $before = all_bits($session);

	ok($copy->catch_up, "$server: a copy is made");
	keep_names('shop', @names[ 0, 1 ]);
	$dba->wait_for_replay($on_standby);
	is($copy->step . $copy->hashes_added, 'current0', "$server: polls bring no hash of another namespace");
	is_deeply(all_bits($session), $before, "$server: and the bits have none");

	keep_names('alice', @names[ 2, 3 ]);
	keep_names('shop', @names[ 2, 3 ]);
	$dba->wait_for_replay($on_standby);
	$copy->catch_up;
	is($copy->downloads . ' ' . $copy->hashes_added, '3 2', "$server: its own come once, even if another has them");

	my $late = Namecheck::Copy->new($session, 'alice');
	$late->catch_up;
	is_deeply([ $_->available(qw(boss free), @names) ],
		[ 'free', @names[ 0, 1 ] ], "$server: a copy refuses just its own names")
	  for $copy, $late;
}

# The rows that a download must not miss.
my $copy = Namecheck::Copy->new(session($primary, 'postgres', -U => 'alice'), 'alice');
$as{alice}->query('BEGIN');
keep_names('alice', 'soon', 'next');
$copy->catch_up;
$as{alice}->query('COMMIT');
$copy->catch_up;
is_deeply([ $copy->available(qw(soon next free)) ], ['free'], 'rows that were not committed at the download');

$as{alice}->query(q{BEGIN; SELECT namecheck_unreserve('{soon}', 'alice')});
my $meanwhile = Namecheck::Copy->new($as{alice}, 'alice');
$meanwhile->catch_up;
$as{alice}->query('ROLLBACK');
$meanwhile->catch_up;
is_deeply([ $meanwhile->available(qw(soon free)) ], ['free'], 'a row whose deletion was rolled back');

my $reservations = $dba->status('table_name', 'namecheck_reservation');
$dba->query("UPDATE $reservations SET namespace = 'alice' WHERE name = 'king'");
$copy->catch_up;
is_deeply([ $copy->available(qw(king free)) ], ['free'], 'a row that comes from another namespace');

# A download in pieces scans the table once, and the bits that the backend saves
# meanwhile stay right for a mirror that starts later.
my $reader = session($primary, 'postgres', -U => 'alice');

sub in_pieces
{
	my ($mirror, $number) = @_;
	my $quarter = $mirror->{description}{filters}[$number]{bytes} / 4;

	return join '', map { $mirror->piece($number, $_ * $quarter, $quarter) } 0 .. 3;
}

for ([ 1, 'namecheck_hold', 'pear', 'plum' ], [ 2, 'namecheck_reservation', 'kiwi', 'lime' ])
{
	my ($number, $table, @names) = @$_;
	my $early = Namecheck::Mirror->new($reader, 'alice');
	my $scans = "SELECT pg_stat_get_xact_numscans(${\ $dba->status('table_name::oid', $table)})";

	$early->describe;
	$reader->query('BEGIN');
	$early->piece($number, 0, 1);
	my $after_first = $reader->query($scans);
	my $bits = in_pieces($early, $number);
	is($reader->query($scans), $after_first, "$table: only the first piece scans the table");
	$reader->query('COMMIT');
	is($bits, all_bits($as{alice})->[$number], "$table: the pieces make up the filter");

	$early->piece($number, 0, 1);
	keep_names('alice', @names);
	keep_names('shop', map { "${_}s" } @names);
	my $later = Namecheck::Mirror->new($as{alice}, 'alice');
	$later->describe;
	$later->{session} = $reader;
	my $later_bits = in_pieces($later, $number);
	isnt($later_bits, $bits, "$table: a later mirror gets a name that was added since the scan");
	is($later_bits, all_bits($as{alice})->[$number], "$table: and nothing else");
}

# Names that were written before alice could read the table.
my $owners = Namecheck::Mirror->new($as{shop}, 'shop');
$owners->describe;
$as{shop}->query(
	q{BEGIN; INSERT INTO shop VALUES ('rolled.back'); ROLLBACK;
	  INSERT INTO shop VALUES ('erased'); DELETE FROM shop WHERE username = 'erased';
	  GRANT SELECT ON shop TO alice});
my $mirror = Namecheck::Mirror->new($as{alice}, 'shop');
$mirror->describe;
is($mirror->poll, 'current: 0 0 0', 'a new mirror starts after them');
is(unpack('Q', pack 'H*', substr $mirror->{cursor}, $POSITION_AT, 16), 3, 'at the fourth place of the ring');
substr $mirror->{cursor}, $POSITION_AT, 16, '0' x 16;
is($mirror->poll, 'out of date', 'a cursor that is moved back gets nothing');
is($mirror->describe, 'ready: new keep keep', 'nor does a description go on from it');
is($owners->poll($as{alice}), 'out of date', q{another role's older cursor gets nothing});
is($owners->poll, 'current: 3 0 0', 'but serves that role');

done_testing();

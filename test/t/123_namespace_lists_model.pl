# Random lists give the answers of a plain model that tries every entry in turn,
# and other sessions follow long lists without reading it again.

use strict;
use warnings FATAL => 'all';

use List::Util qw(any);
use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('model');
my $session = session($node);

srand 16;

# The letters are few, so that matches overlap.  None comes twice in a row, since
# the unit tests cover stretching.
sub text_of
{
	my ($shortest, $longest, @letters) = @_;
	my ($text, $length) = ('', $shortest + int rand($longest - $shortest + 1));

	$text = ($text . $letters[ rand @letters ]) =~ tr/a-z//sr while length $text < $length;
	return $text;
}

sub array_of
{
	my (@texts) = @_;

	return q('{) . join(',', @texts) . q(}'::text[]);
}

# The [start, end] of every occurrence.
sub occurrences
{
	my ($word, $text) = @_;

	return map { [ $_, $_ + length $word ] } grep { substr($text, $_, length $word) eq $word } 0 .. length $text;
}

sub is_excused
{
	my ($match, $name, $allowed) = @_;

	return any { $_->[0] <= $match->[0] && $match->[1] <= $_->[1] } map { occurrences($_, $name) } @$allowed;
}

# Every span of a word, which may have separators between its letters.
sub word_matches
{
	my ($word, $name, $edge) = @_;
	my $regex = join '_*', split //, $word;
	my @spans;

	while ($name =~ /(?=$edge($regex)$edge)/gx)
	{
		push @spans, [ $-[1], $+[1] ];
	}
	return @spans;
}

# Every span from a pattern's first literal character to its last.
sub wildcard_matches
{
	my ($pattern, $name) = @_;
	my ($before, $core, $after) = $pattern =~ /\A([*]*)(.*?)([*]*)\z/x;
	my $regex = $core =~ s/[*]/.*/grx;
	my @spans;

	return if $name !~ /$regex/x;
	for my $start (0 .. ($before ? length $name : 0))
	{
		push @spans, map { [ $start, $_ ] }
		  grep { substr($name, $start, $_ - $start) =~ /\A$regex\z/x } ($after ? $start : length $name) .. length $name;
	}
	return @spans;
}

sub expected_reason
{
	my ($name, $lists) = @_;
	my @matches = (
		map({ word_matches($_, $name, '') } @{ $lists->{anywhere} }),
		map { word_matches($_, $name, '(?:(?<![a-c])|(?![a-c]))') } @{ $lists->{word} });

	return 'reserved'
	  if any { !is_excused($_, $name, $lists->{allowed}) } map { wildcard_matches($_, $name) } @{ $lists->{wildcards} };
	return (any { !is_excused($_, $name, $lists->{allowed}) } @matches) ? 'blocked' : 'available';
}

$session->query(q{CREATE TABLE users (name text UNIQUE); SELECT namecheck_watch('users', 'name'), namecheck_rebuild()});

my %seen;

for my $round (1 .. 30)
{
	my %kind = map { text_of(2, 6, 'a' .. 'c') => $_ } ('word') x 8, ('allowed') x 20;
	my %lists = (wildcards => [ grep { /[*]/x && /[a-c].*[a-c]/x } map { text_of(4, 6, 'a' .. 'c', '*') } 1 .. 5 ]);

	$kind{ text_of(4, 7, 'a' .. 'c') } = 'anywhere' for 1 .. 8;
	for my $kind (qw(word anywhere allowed))
	{
		$lists{$kind} = [ grep { $kind{$_} eq $kind } sort keys %kind ];
	}
	my @names = map { text_of(1, 12, ('a' .. 'c') x 3, '_') } 1 .. 200;
	my @reasons = map { expected_reason($_, \%lists) } @names;
	my %array = map { $_ => array_of(@{ $lists{$_} }) } keys %lists;

	$seen{$_}++ for @reasons;
	$session->query(
		"BEGIN; SELECT namecheck_reserve($array{wildcards}), namecheck_block($array{word}),
			 namecheck_block($array{anywhere}, match => 'anywhere'), namecheck_allow($array{allowed})");
	is_deeply(
		[ split /\n/x, $session->query('SELECT reason FROM unnest(' . array_of(@names) . ') name, username_check(name); ROLLBACK') ],
		\@reasons, "round $round");
}
cmp_ok($seen{$_}, '>', 500, "many names were $_") for qw(available reserved blocked);

# The lists are long enough to be followed by groups of blocks.
my $other = session($node);
my $rows_read = q{SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ^@ 'namecheck_'};

sub is_blocked_after
{
	my ($change, $expected) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$session->query($change);
	my ($before, $blocked, $after) = split /\n/x, $other->query(
		"BEGIN; $rows_read; SELECT concat(array_agg(name)) FROM unnest('{toad, toads, newt, newton}'::text[]) name
		 WHERE NOT username_available(name); $rows_read; COMMIT");

	is($blocked, $expected, $change);
	return cmp_ok($after - $before, '<', 1000, 'the list was not read again');
}

$session->query(
	q{SELECT namecheck_block(array_agg(md5(i::text))), namecheck_block('{newt}'), namecheck_reserve(array_agg(md5('w' || i) || '*'))
	  FROM generate_series(1, 5000) i});
is($other->query(q{SELECT username_available(md5('7')), username_available('toad')}), 'f|t', 'a long list');
is_blocked_after(q{SELECT namecheck_block('{toad}')}, '{toad,newt}');
is_blocked_after(q{SELECT namecheck_block('{toad, newt}', match => 'anywhere')}, '{toad,toads,newt,newton}');
is_blocked_after(q{SELECT namecheck_block('{toad}')}, '{toad,newt,newton}');
is_blocked_after(q{BEGIN; SELECT namecheck_allow('{newton}'), namecheck_block('{toads}'), namecheck_block('{eel}')},
	'{toad,newt,newton}');
is($session->query(q{SELECT username_available('newton'), username_available('toads'); ROLLBACK}),
	't|f', 'a transaction sees its own words');
is($session->query(q{SELECT username_available('newton'), username_available('toads')}), 'f|t', 'until it rolls back');
is_blocked_after(q{SELECT namecheck_allow('{newton}')}, '{toad,newt}');
is_blocked_after(q{SELECT namecheck_unblock('{newton, toad}')}, '{newt,newton}');
is_blocked_after(q{SELECT namecheck_reserve('{toad*}')}, '{toad,toads,newt,newton}');
is_blocked_after(q{SELECT namecheck_unreserve('{toad*}')}, '{newt,newton}');
is_blocked_after(q{INSERT INTO namecheck_data.namecheck_reservation VALUES ('default', 'Toads')}, '{toads,newt,newton}');

$other->quit;
$session->quit;
$node->stop;
done_testing();

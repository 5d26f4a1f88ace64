# Random lists give the answers of a plain model that tries every entry in turn.

use strict;
use warnings FATAL => 'all';

use List::Util qw(any);
use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('model');
my $session = session($node);

srand 16;

# These letters are their own loose forms, and few, so that matches overlap.
sub text_of
{
	my ($shortest, $longest, @letters) = @_;

	return join '', map { $letters[ rand @letters ] } 1 .. $shortest + int rand($longest - $shortest + 1);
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

# EDGES has the offsets at which the name's words start or end.
sub is_excused
{
	my ($match, $text, $allowed, $edges) = @_;

	return any {
		my ($start, $end) = @$_;

		$start <= $match->[0] && $match->[1] <= $end && !any { $edges->{$_} && $_ != $start && $_ != $end } @$match
	} map { occurrences($_, $text) } @$allowed;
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
	my $loose = $name =~ tr/_//dr;
	my %edges = (0 => 1);
	my $offset = 0;

	$edges{ $offset += length } = 1 for split /_/x, $name;
	return 'reserved'
	  if any { !is_excused($_, $name, $lists->{allowed}, {}) } map { wildcard_matches($_, $name) } @{ $lists->{wildcards} };

	my @matches = (
		map({ occurrences($_, $loose) } @{ $lists->{anywhere} }),
		grep { $edges{ $_->[0] } && $edges{ $_->[1] } } map { occurrences($_, $loose) } @{ $lists->{word} });

	return (any { !is_excused($_, $loose, $lists->{allowed}, \%edges) } @matches) ? 'blocked' : 'available';
}

$session->query(q{CREATE TABLE users (name text UNIQUE); SELECT namecheck_watch('users', 'name'), namecheck_rebuild()});

# The padding outgrows the automaton's table, which only its first states have.
my @padding = map { text_of(3, 3, 'a' .. 'c') . text_of(1, 1, qw(x z)) . text_of(6, 9, 'd' .. 'h', 'n' .. 'z') } 1 .. 40;
my @wide = map { text_of(3, 3, 'd' .. 'h', 'n' .. 'z', 0 .. 9) . text_of(4, 4, 'a' .. 'z') } 1 .. 6000;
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
	$session->query('SELECT namecheck_block(' . array_of(@padding, @wide) . ')') if $round % 3 == 0;
	is_deeply(
		[ split /\n/x, $session->query('SELECT reason FROM unnest(' . array_of(@names) . ') name, username_check(name); ROLLBACK') ],
		\@reasons, "round $round");
}
cmp_ok($seen{$_}, '>', 500, "many names were $_") for qw(available reserved blocked);

$session->quit;
$node->stop;
done_testing();

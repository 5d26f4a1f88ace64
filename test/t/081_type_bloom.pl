#!/usr/bin/perl
#
# The bloom type outside the server: a reader written from docs/bloom.md, dumps
# and COPY.  The library is not preloaded.

use strict;
use warnings FATAL => 'all';

use Math::BigInt;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('bloom');
$node->init(extra => [ '--encoding=UTF8', '--no-locale' ]);
$node->start;
local $ENV{PGCLIENTENCODING} = 'UTF8';

sub query
{
	my ($sql, $database) = @_;

	return $node->safe_psql($database // 'postgres', $sql);
}

sub fetch
{
	my ($expression) = @_;

	return pack 'H*', query("SELECT encode(($expression)::bytea, 'hex')");
}

sub from_hex
{
	my ($digits) = @_;

	return unpack 'Q>', pack 'H16', $digits;
}

# Modulo 2^64.
sub multiply
{
	my ($x, $y) = @_;
	my $signed = do { use integer; $x * $y };

	return unpack 'Q', pack 'q', $signed;
}

# XXH3 for inputs of 4 to 8 bytes.
sub xxh3
{
	my ($bytes) = @_;
	my $prime = from_hex('9fb21c651e98df25');
	my $h = unpack 'Q<', substr($bytes, -4) . substr($bytes, 0, 4);

	$h ^= from_hex('1cad21f72c81017c') ^ from_hex('db979083e96dd4de');
	$h ^= ($h << 49 | $h >> 15) ^ ($h << 24 | $h >> 40);
	$h = multiply($h, $prime);
	$h = multiply($h ^ (($h >> 35) + length $bytes), $prime);
	return $h ^ $h >> 28;
}

sub bits_for
{
	my ($stored, $hash) = @_;
	my ($shift, $probes, $blocks) = unpack 'x6 C C V', $stored;
	my $block = Math::BigInt->new($hash)->bmul($blocks)->brsft(64)->numify;
	my ($state, $seed, @bits) = ($hash);

	for my $i (0 .. $probes - 1)
	{
		if ($i % 8 == 0)
		{
			$state = multiply($state, from_hex('f1357aea2e62a9c5'));
			$seed = $state >> 32;
		}
		else
		{
			$seed = multiply($seed, 0x93d765dd) & 0xffffffff;
		}
		push @bits, ($block << $shift) + ($seed >> (32 - $shift));
	}
	return @bits;
}

sub with_hashes
{
	my ($stored, @hashes) = @_;

	vec($stored, 8 * 28 + $_, 1) = 1 for map { bits_for($stored, $_) } @hashes;
	return $stored;
}

sub may_contain
{
	my ($stored, $value) = @_;

	return !grep { !vec $stored, 8 * 28 + $_, 1 } bits_for($stored, xxh3($value));
}

query('CREATE EXTENSION namecheck');

# The manual's test vectors hold for the server, and for this reader.
my $manual = slurp_file('docs/bloom.md');
my $empty = fetch('bloom_empty(1000, 0.0001)');
my ($header) = $manual =~ /^[ ]{4}([0-9a-f]{56})$/mx;
my @vectors = $manual =~ /^[|][ ]`(.+)`[ ][|][ ]`([0-9a-f]{16})`[ ][|][ ](.+)[ ][|]$/mgx;

is(unpack('H56', $empty), $header, 'the documented header');
is(@vectors / 3, 4, 'the manual has four vectors');
while (my ($value, $hash, $bits) = splice @vectors, 0, 3)
{
	is(join(q{ }, bits_for($empty, from_hex($hash))), $bits, "the reader's bits for $hash");
	ok(fetch("bloom_add(bloom_empty(1000, 0.0001), '$value')") eq with_hashes($empty, from_hex($hash)),
		"the server's bits for $hash");
}

for my $rate (0.5, 0.1, 0.01, 0.001, 0.0001, 1e-9)
{
	my $aggregate = "(SELECT bloom_agg(i, 500, $rate) FROM generate_series(1001, 1500) i)";
	my $stored = fetch($aggregate);
	my $built = with_hashes(fetch("bloom_empty(500, $rate)"), map { xxh3($_) } 1001 .. 1500);
	my ($tag, $shift, $blocks, @parameters) = unpack 'a6 C x V Q< d<', $stored;

	is_deeply([ $tag, length $stored, @parameters ],
		[ "NCBF\1\1", 28 + ($blocks << $shift) / 8, 500, $rate ], "the header at $rate");
	ok($stored eq $built, 'a client builds the same bytes');
	is( join("\n", grep { may_contain($stored, $_) } 1001 .. 3000),
		query("SELECT j FROM generate_series(1001, 3000) j WHERE $aggregate @> j"),
		'and gives the same answers');
}

# From a short header to many TOAST chunks, and inside an array.
query(<<'SQL');
CREATE TABLE filters AS
SELECT capacity, bloom_agg(i, capacity) AS f, ARRAY[bloom_agg(i, 7), NULL] AS fs
FROM unnest('{1, 1000, 1000000}'::int[]) capacity, generate_series(1, capacity / 2 + 1) i
GROUP BY capacity;
SQL
my $contents = 'SELECT md5(f::bytea), md5(fs::text), f @> 1, fs[1] @> 1 FROM filters ORDER BY capacity';
my $original = query($contents);
my $folder = PostgreSQL::Test::Utils::tempdir();

like($original, qr/\A(?:\w{32}[|]\w{32}[|]t[|]t\n?){3}\z/x, 'three filters to copy');
for my $style ('--format=plain', '--inserts')
{
	query('DROP DATABASE IF EXISTS restored; CREATE DATABASE restored');
	$node->command_ok([ 'pg_dump', $style, "--file=$folder/dump", 'postgres' ], "pg_dump $style");
	query("\\i $folder/dump", 'restored');
	is(query($contents, 'restored'), $original, 'restores the same bytes');
}
for my $format (qw(text csv binary))
{
	query(<<"SQL");
COPY filters TO '$folder/copy' (FORMAT $format);
TRUNCATE filters;
COPY filters FROM '$folder/copy' (FORMAT $format);
SQL
	is(query($contents), $original, "COPY in $format format");
}

# Binary input is validated like the others.
for my $case (
	[ q{substr(b, 1, 91)}, qr/is[ ]truncated/x ],
	[ q{b || '\x00'::bytea}, qr/extra[ ]bytes/x ],
	[ q{set_byte(b, 4, 2)}, qr/version[ ]is[ ]unknown/x ])
{
	my ($damage, $complaint) = @$case;
	my (undef, undef, $stderr) = $node->psql('postgres', <<"SQL");
COPY (SELECT $damage FROM namecheck_data.bloom_send(bloom_empty(1)) b) TO '$folder/copy' (FORMAT binary);
COPY filters (f) FROM '$folder/copy' (FORMAT binary);
SQL
	like($stderr, $complaint, "COPY BINARY refuses $damage");
}

$node->stop;
done_testing;

#!/usr/bin/perl
#
# Look-alike keys work in any encoding.  If ICU78 names the prefix of an ICU 78,
# the keys and the pairwise test are also compared with it on every code point.

use strict;
use warnings FATAL => 'all';

use Namecheck qw(start_node);
use PostgreSQL::Test::Utils;
use Test::More;

SKIP:
{
	my $icu = $ENV{ICU78} or skip 'ICU78 is not set', 9;
	my $folder = PostgreSQL::Test::Utils::tempdir();

	system_or_bail(
		qw(cc -O1 -Isrc test/icu/lookalikes.c test/unit/host.c),
		(map { "src/core/$_.c" } qw(text unicode lookalike lookalike_key)),
		"-I$icu/include", "-L$icu/lib", "-Wl,-rpath,$icu/lib", qw(-licui18n -licuuc -o), "$folder/compare");
	my ($output) = run_command(["$folder/compare"]);
	my %exceptions = $output =~ /^([^:\n]+): [ ]? (.*)$/gmx;

	# The zeros stay digits, and peh is not theh.  The others follow their NFKC forms, as the full-width hyphen does.
	is( $exceptions{skeleton},
		'00AF 0660 067E 06F0 1D9F 203E FC4B FCD2 FE49 FE4A FE4B FE4C FE58 FF0D FF3E FF5C FFE3',
		'a character is like its skeleton');
	is($exceptions{NFD}, '', 'and its decomposition');

	# These look like "i" or "l", which matters more than their NFKC forms do.
	is($exceptions{NFKC}, '02DB 037A FFE8', 'and its NFKC form');
	is($exceptions{'skeleton after NFKC'}, '02DB 037A 0660 067E 06F0 FFE8', 'and the skeleton of that');

	# Rare letters whose two cases look like different common ones, and Greek with an iota subscript.
	is($exceptions{lower}, '01BC 03EC 2CB6 2CDC 118A4 118A6 118A8 118B5 118BC', 'and its lower case');
	is( $exceptions{upper} =~ s/[ ]1F[89A-CF].//grx,
		'01BD 0345 03ED 2CB7 2CDD 118C4 118C6 118C8 118D5 118DC',
		'and its upper case');
	is($exceptions{unchanged}, '0640', 'only the tatweel has a look that ICU does not give it');

	local $ENV{TABLES} = 'look lookalike_key';
	system_or_bail('scripts/unicode/generate.sh', $folder);
	ok(slurp_file("$folder/$_.h") eq slurp_file("src/core/generated/$_.h"), "the generator writes $_.h as it is")
	  for split ' ', $ENV{TABLES};
}

local $ENV{PGCLIENTENCODING} = 'UTF8';
my $node = start_node('lookalikes', init => [ extra => [ '--encoding=UTF8', '--no-locale' ] ]);

# An encoding, a name, a look-alike of it, and a name that only has the same key.
for my $case (
	[qw(UTF8 Маша мa_ша машá)], [qw(LATIN1 Müller rnüIler muller)],
	[qw(KOI8R Сергей cepгей сергеи)], [qw(WIN1256 سارا سـارا شارا)],
	[qw(EUC_JP カナ 力ナ ガナ)], [qw(EUC_JIS_2004 カ゚l カ゚1 カl)],
	[qw(SQL_ASCII lünn Iünn iünn)])
{
	my ($encoding, $name, $alike, $other) = @{$case};

	$node->safe_psql('postgres', qq{CREATE DATABASE "$encoding" TEMPLATE template0 ENCODING $encoding});
	$node->safe_psql($encoding, <<~"SQL");
		CREATE EXTENSION namecheck;
		CREATE TABLE users (name text PRIMARY KEY);
		CREATE INDEX ON users (username_lookalike_key(name));
		INSERT INTO users VALUES ('$name');
		SELECT namecheck_watch('users', 'name'), namecheck_set_option('lookalikes', 'on');
		SELECT namecheck_rebuild();
		SQL
	is($node->safe_psql($encoding, <<~"SQL"), "t|too_similar\nt|available\nf|available", "look-alikes in $encoding");
		SELECT username_lookalike_key(name) = username_lookalike_key('$name'), reason
		FROM unnest(ARRAY['$alike', '$other', '${name}x']) name, username_check(name)
		SQL
}

$node->stop;
done_testing();

#!/usr/bin/perl
#
# Skeletons: they are ICU's, they never change, and they work in any encoding.

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use Namecheck qw(start_node session);
use PostgreSQL::Test::Utils;
use Test::More;

my $UNICODE_VERSION = '15.0';

local $ENV{PGCLIENTENCODING} = 'UTF8';
my $node = start_node('skeleton', conf => 'work_mem = 64MB', init => [ extra => [ '--encoding=UTF8', '--no-locale' ] ]);
my $db = session($node);

# Indexes hold skeletons.  If this fails, mend the code and not the digest.
is($db->query(<<~'SQL'), '8cd0c7d264b9365f84178e438ce9f30b', 'no code point has changed its skeleton');
	SELECT md5(string_agg(username_skeleton(chr(code)), ' '))
	FROM generate_series(1, x'10FFFF'::int) code WHERE code NOT BETWEEN 55296 AND 57343
	SQL

SKIP:
{
	my $oracle = PostgreSQL::Test::Utils::tempdir() . '/skeletons';

	skip 'libicu-dev is not installed', 2
	  if !IPC::Run::run([qw(cc -E -x c -include unicode/uspoof.h /dev/null)], '>&', '/dev/null');
	system_or_bail(qw(cc -O2 test/icu/skeletons.c -licui18n -licuuc -o), $oracle);
	$db->query(<<~"SQL");
		CREATE UNLOGGED TABLE printed (string text, skeleton text);
		COPY printed FROM PROGRAM '$oracle | tee $oracle.txt | tail -n +2';
		CREATE UNLOGGED TABLE wrong AS
		SELECT name FROM printed, convert_from(decode(string, 'hex'), 'UTF8') name
		WHERE convert_to(username_skeleton(name), 'UTF8') <> decode(skeleton, 'hex');
		SQL
	is($db->query('SELECT count(*) FROM printed'), 1_112_063 + 100_000, 'ICU gave every code point, and strings');

	# Another version differs in a few code points, and in the strings that have them.
	if ($db->query("SELECT pg_read_file('$oracle.txt', 0, 4)") ne $UNICODE_VERSION)
	{
		$db->query(<<~'SQL');
			DELETE FROM wrong
			WHERE (SELECT count(*) < 5000 FROM wrong WHERE length(name) = 1)
			  AND string_to_array(name, NULL) && ARRAY(SELECT name FROM wrong WHERE length(name) = 1)
			SQL
	}
	is($db->query(q{SELECT convert_to(name, 'UTF8') FROM wrong LIMIT 10}), '', 'every skeleton is the same as ICU\'s');
}

# Marks in the worst order would take hours if sorting them were quadratic.
is($db->query(<<~'SQL'), 't', 'a million marks are put in order');
	SELECT username_skeleton('a' || repeat(U&'\0301\0323', 500000))
	     = 'a' || repeat(U&'\0323', 500000) || repeat(U&'\0301', 500000)
	SQL
like(
	$db->error(q{SET statement_timeout = '50ms'; SELECT length(username_skeleton(repeat(U&'\FDFA', 3000000)))}),
	qr/57014/x, 'a long one can be cancelled');
$db->quit;

# An encoding, two names that look the same, and one that does not.
for my $case (
	[qw(LATIN1 mùller rnùIler müller)], [qw(KOI8R сергей cepгей сергеи)],
	[qw(WIN1256 علي على غلي)], [qw(EUC_JP カナ 力ナ ガナ)],
	[qw(EUC_JIS_2004 カ゚l カ゚1 カl)], [qw(SQL_ASCII lü Iü lö)])
{
	my ($encoding, $name, $alike, $other) = @{$case};

	$node->safe_psql('postgres', qq{CREATE DATABASE "$encoding" TEMPLATE template0 ENCODING $encoding});
	is($node->safe_psql($encoding, <<~"SQL"), 't|f|t', "skeletons in $encoding");
		CREATE EXTENSION namecheck;
		SELECT skeleton = username_skeleton('$alike'), skeleton = username_skeleton('$other'),
		       skeleton = username_skeleton('$name.', '.')
		FROM username_skeleton('$name') skeleton
		SQL
}

$node->stop;
done_testing();

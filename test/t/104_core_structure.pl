#!/usr/bin/perl
#
# The rules on a name's structure agree with ICU's, and a language's alphabet
# takes the words of its dictionary.

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use Namecheck qw(start_node session);
use PostgreSQL::Test::Utils;
use Test::More;

SKIP:
{
	my $program = PostgreSQL::Test::Utils::tempdir() . '/structure';
	my @icu = map { ("-I$_/include", "-L$_/lib", "-Wl,-rpath,$_/lib") } $ENV{ICU78} // ();

	skip 'libicu-dev is not installed', 5
	  if !IPC::Run::run([ qw(cc -E -x c -include unicode/uidna.h /dev/null), @icu ], '>&', '/dev/null');
	system_or_bail(qw(cc -Isrc test/icu/structure.c test/unit/host.c),
		glob('src/core/*.c'), @icu, qw(-licui18n -licuuc -lm -o), $program);
	my ($output) = run_command([$program]);

	like($output, qr/^0[ ]differ/mx, 'ICU refuses the same names');
	like($output, qr/^$_:[ ]\d{5,}[ ]compared,[ ]\d{4,}[ ]refused/mx, "many were refused for $_")
	  for qw(joiners scripts digits direction);
}

SKIP:
{
	skip 'ICU78 is not set', 2 if !$ENV{ICU78};
	my $folder = PostgreSQL::Test::Utils::tempdir();
	local $ENV{TABLES} = 'languages structure';

	system_or_bail('scripts/unicode/generate.sh', $folder);
	ok(slurp_file("$folder/$_.h") eq slurp_file("src/core/generated/$_.h"), "the generator writes $_.h as it is")
	  for qw(languages structure);
}

local $ENV{PGCLIENTENCODING} = 'UTF8';
my $node = start_node('structure', init => [ extra => [ '--encoding=UTF8', '--no-locale' ] ]);
my $db = session($node);

$db->query(q{CREATE TABLE users (name text UNIQUE); SELECT namecheck_watch('users', 'name')});
for (
	[ 'wamerican', '/usr/share/dict/american-english', 'en, de, es, fr, sv' ],
	[ 'myspell-fa', '/usr/share/hunspell/fa_IR.dic', 'fa' ])
{
	my ($package, $file, $languages) = @{$_};

  SKIP:
	{
		skip "$package is not installed", 1 if !-e $file;
		is($db->query(<<~"SQL"), 't|', "every word of $package is allowed, once it is tidied");
			SELECT FROM namecheck_set_rules(min_length => 1, max_length => 100, separators => ''''),
			            namecheck_set_option('languages', '$languages');
			SELECT count(*) > 100000,
			       string_agg(word, ' ') FILTER (WHERE NOT username_available(name) OR username_normalize(name) <> name)
			FROM string_to_table(rtrim(pg_read_file('$file'), E'\\n'), E'\\n') word, username_normalize(word) name
			SQL
	}
}

$db->quit;
$node->stop;
done_testing();

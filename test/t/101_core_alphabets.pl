#!/usr/bin/perl
#
# Other alphabets, database encodings and locales.  The client speaks UTF-8.

use strict;
use warnings FATAL => 'all';

use Namecheck qw(start_node session phrase);
use Test::More;

my $ZWNJ = "\xE2\x80\x8C";
my $DIAERESIS = "\xCC\x88";
my $BREVE = "\xCC\x86";
my $ANGSTROM_SIGN = "\xE2\x84\xAB";

# "held" is in a table with an index on lower(), and "reserved" is reserved.  A
# case is what was typed, what it is tidied to, and the reason given for that.
my %german = (
	alphabet => 'a-zäöüßå0-9', held => 'müller', reserved => 'büro',
	cases => [
		[ ' müller ', 'müller', 'taken' ], [ 'muller', 'muller', 'available' ],
		[ 'büro', 'büro', 'reserved' ], [ 'ßßßßßßßß', 'ßßßßßßßß', 'available' ],
		[ 'ßßßßßßßßß', 'ßßßßßßßßß', 'too_long' ], [ 'öl', 'öl', 'too_short' ],
		[ 'josé', 'josé', 'bad_character' ],
	],
	capitals => [ [ 'MÜLLER', 'müller', 'taken' ], [ 'BÜRO', 'büro', 'reserved' ] ],
	unicode => [
		[ "Mu${DIAERESIS}ller", 'müller', 'taken' ],
		[ "${ANGSTROM_SIGN}sa", "${ANGSTROM_SIGN}sa", 'bad_character' ],
	],
	named => [ 'josé', '"é" (U+00E9)' ]);
my %russian = (
	alphabet => 'а-яё0-9', held => 'андрей', reserved => 'админ*',
	cases => [
		[ 'андрей', 'андрей', 'taken' ], [ 'пётр_1', 'пётр_1', 'available' ],
		[ 'юля', 'юля', 'available' ], [ 'админ2', 'админ2', 'reserved' ],
		[ 'aндрей', 'aндрей', 'bad_character' ], [ 'иван.', 'иван.', 'bad_separator' ],
	],
	capitals => [ [ 'Андрей', 'андрей', 'taken' ], [ 'ПЁТР', 'пётр', 'available' ] ],
	unicode => [ [ "андреи$BREVE", 'андрей', 'taken' ] ],
	named => [ 'иван©', '"©" (U+00A9)' ]);
my %persian = (
	alphabet => 'آ-غف-قل-وپچژکگی۰-۹', separators => "._$ZWNJ", held => 'علی', reserved => 'مدیر',
	cases => [
		[ ' علی ', 'علی', 'taken' ], [ 'مدیر', 'مدیر', 'reserved' ],
		[ 'پگاه۱۳۷۰', 'پگاه۱۳۷۰', 'available' ], [ 'ژاله7', 'ژاله7', 'bad_character' ],
		[ "علی${ZWNJ}رضا", "علی${ZWNJ}رضا", 'available' ],
		[ "علی$ZWNJ", "علی$ZWNJ", 'bad_separator' ],
	],
	named => [ 'علي', qq{"\xE2\x81\xA8ي\xE2\x81\xA9" (U+064A), which only looks like "\xE2\x81\xA8ی\xE2\x81\xA9" (U+06CC)} ]);
my %japanese = (
	alphabet => 'ぁ-んァ-ヶー一-龠', held => 'さくら', reserved => '*管理*',
	cases => [
		[ '　さくら　', 'さくら', 'taken' ], [ 'サクラ', 'サクラ', 'available' ],
		[ '山田管理人', '山田管理人', 'reserved' ], [ '山田', '山田', 'too_short' ],
	],
	named => [ 'ｻｸﾗ', '"ｻ" (U+FF7B), which only looks like "サ" (U+30B5)' ]);
my %ascii = (
	alphabet => 'a-z0-9', held => 'iris', reserved => 'admin',
	cases => [
		[ ' IRIS ', 'iris', 'taken' ], [ 'ADMIN', 'admin', 'reserved' ],
		[ 'ırıs', 'ırıs', 'bad_character' ], [ 'Ipek!', 'ipek!', 'bad_character' ],
	]);

# Its options, and the alphabets to try.  Capitals are lowered whatever the locale.
my $ICU = 'LOCALE_PROVIDER icu ICU_LOCALE';
my @databases = (
	[ q{ENCODING UTF8 LOCALE 'C.UTF-8'}, \%german, \%russian, \%persian, \%japanese ],
	[ q{ENCODING LATIN1}, \%german ],
	[ q{ENCODING KOI8R}, \%russian ],
	[ q{ENCODING EUC_JP}, \%japanese, \%russian ],
	[ q{ENCODING SQL_ASCII}, \%ascii ],
	[ qq{ENCODING KOI8R $ICU 'ru'}, \%russian ],
	[ qq{ENCODING UTF8 $ICU 'tr'}, \%ascii ]);

local $ENV{PGCLIENTENCODING} = 'UTF8';
my $node = start_node('alphabets', init => [ extra => [ '--encoding=UTF8', '--no-locale' ] ]);
my $has_icu = $node->safe_psql('postgres', q{SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'});
my %sessions;

sub try_alphabet
{
	my ($options, $language) = @_;
	my $db = $sessions{$options};
	my $separators = $language->{separators} // '._';
	my @cases = map { @{ $language->{$_} // [] } } 'cases', 'capitals', ($options =~ /UTF8/x ? 'unicode' : ());

	$db->query(<<~"SQL");
		BEGIN;
		INSERT INTO users VALUES ('$language->{held}');
		SELECT namecheck_set_rules('default', 3, 8, '$language->{alphabet}', '$separators'),
		       namecheck_reserve('{$language->{reserved}}');
		SQL
	for my $case (@cases)
	{
		my ($typed, $tidied, $reason) = @{$case};

		is($db->query(<<~"SQL"), "$tidied|$reason|$reason", "$options: $typed");
			SELECT name, reason, outcome(format('INSERT INTO users VALUES (%L)', name))
			FROM username_normalize('$typed') name, username_check(name)
			SQL
	}
	if (my $named = $language->{named})
	{
		like(
			$db->query("SELECT message FROM username_check('$named->[0]')"),
			phrase("A name cannot contain $named->[1]. Use "),
			"$options: the message names the character");
	}
	is($db->query(<<~"SQL"), '5|available', "$options: suggestions for $language->{held}");
		SELECT count(*), outcome(format('INSERT INTO users SELECT unnest(%L::text[])', array_agg(name)))
		FROM username_suggest('$language->{held}') name
		SQL
	$db->query('ROLLBACK');
	return;
}

for my $database (@databases)
{
	my ($options, @languages) = @{$database};
	my $name = 'db' . keys %sessions;

	next if $options =~ /icu/x && !$has_icu;
	$node->safe_psql('postgres', "CREATE DATABASE $name TEMPLATE template0 $options");
	my $db = $sessions{$options} = session($node, $name);
	$db->query(<<~'SQL');
		CREATE EXTENSION namecheck;
		\i sql/include/setup.sql
		\set ECHO none
		CREATE TABLE users (name text);
		CREATE UNIQUE INDEX ON users (lower(name));
		SELECT namecheck_watch('users', 'name'), namecheck_rebuild();
		SQL
	try_alphabet($options, $_) for @languages;
	is($db->query(q{SELECT decided_by FROM username_check('free')}), 'filter', "$options: the filter answers");
}

# A message is translated where the encoding can hold it, and is otherwise in English.
for my $case (
	[ 'LATIN1', 'fr', "Un nom ne peut pas contenir «\xC2\xA0!\xC2\xA0»." ],
	[ 'LATIN1', 'tr', 'A name cannot contain "!".' ],
	[ 'KOI8R', 'ru', 'Имя не может содержать "!".' ],
	[ 'KOI8R', 'fa', 'A name cannot contain "!".' ],
	[ 'EUC_JP', 'ja', '名前に「!」は使用できません。' ],
	[ 'SQL_ASCII', 'de', 'A name cannot contain "!".' ])
{
	my ($encoding, $language, $start) = @{$case};

	like($sessions{"ENCODING $encoding"}->query(<<~"SQL"), phrase($start), "$language in $encoding");
		BEGIN;
		SET LOCAL namecheck.language = $language;
		SELECT message FROM namecheck_set_rules(), username_check('!');
		ROLLBACK
		SQL
}

# A client's encoding can have a letter, and lack the isolates and the circle that a message puts beside it.
$node->safe_psql('postgres', q{CREATE DATABASE arabic ENCODING UTF8 LOCALE 'C' TEMPLATE template0});
is( $node->safe_psql('arabic', <<~'SQL'), qq{"\xDA"\n"\xF3"}, 'a client in WIN1256 gets neither');
	CREATE EXTENSION IF NOT EXISTS namecheck; CREATE TABLE users (name text UNIQUE);
	DO $$BEGIN PERFORM namecheck_watch('users', 'name'), namecheck_set_rules(); END$$;
	SET client_encoding = WIN1256;
	SELECT substring(message FROM '"."') FROM unnest(ARRAY[U&'\0639ali', U&'ali\064E']) name, username_check(name)
	SQL

my $db = $sessions{'ENCODING SQL_ASCII'};
like(
	$db->error(q{SELECT namecheck_set_rules(alphabet => 'a-zü')}),
	qr/22023:[ ]alphabet[ ]must[ ]be[ ]ASCII/x,
	'SQL_ASCII has no other letters');
is($db->outcome(q{SELECT namecheck_set_option('languages', 'en, de')}), 22023, 'nor languages that need them');

# An encoding, languages, what was typed, what it is tidied to, and the reason.
for (
	[qw(SQL_ASCII en Bob bob available)], [qw(LATIN1 de JÜRGEN jürgen available)],
	[qw(LATIN1 tr IRIS iris available)], [qw(KOI8R ru Пётр пётр available)],
	[qw(KOI8R any Пeтр пeтр mixed_scripts)], [qw(EUC_JP ja ｶﾞｯﾂ＿Ａ１ ガッツ_a1 available)])
{
	my ($encoding, $languages, $typed, $tidied, $reason) = @{$_};

	is($sessions{"ENCODING $encoding"}->query(<<~"SQL"), "$tidied|$reason", "$encoding with $languages: $typed");
		BEGIN;
		SELECT FROM namecheck_set_option('languages', '$languages');
		SELECT name, reason FROM username_normalize('$typed') name, username_check(name);
		ROLLBACK
		SQL
}

# The index has the last word on case, with no rules in the way.
sub taken
{
	my ($options, $held, @names) = @_;

	return $sessions{$options}->query(<<~"SQL");
		INSERT INTO users VALUES ('$held');
		SELECT string_agg(name, ' ') FROM unnest(string_to_array('@names', ' ')) name
		WHERE NOT username_available(name) AND username_maybe_taken(name)
		SQL
}
is(taken($databases[0][0], qw(müller MÜLLER MULLER)), 'MÜLLER', 'lower() folds an umlaut');
is(taken('ENCODING LATIN1', qw(müller MÜLLER MüLLER)), 'MüLLER', 'but not in the C locale');
SKIP:
{
	my $turkish = $databases[-1][0];

	skip 'this server has no ICU', 3 if !$has_icu;
	is(taken($turkish, qw(ılık ILIK ilik İLİK)), 'ILIK', 'in Turkish, I lowers to a dotless i');
	is(taken($turkish, qw(IRIS ırıs iris)), 'ırıs', 'also in a name that is written');
	is( $sessions{$turkish}->query(
			q{SELECT FROM namecheck_reserve('{admin}'); SELECT reason FROM username_check('ADMIN')}),
		'reserved',
		'but not in reservations');
}

$_->quit for values %sessions;
$node->stop;
done_testing();

# Whatever a mirror or a policy answers is what the database answers, and they
# answer most names.

use strict;
use warnings FATAL => 'all';

use JSON::PP;
use List::Util qw(all);
use Test::More;

use Namecheck qw(start_quiet_node session phrase);
use Namecheck::Copy;

my $JSON = JSON::PP->new->canonical;
my $node = start_quiet_node('answers', 'fsync = off', extra => [qw(--encoding=UTF8 --locale=C.UTF-8)]);
my $dba = session($node);

srand 28;

my @WORDS = qw(maria ali sam ivan toad admin acme root sık şık علی مریم мария иван σοφος さくら straße mail bot x);
my @ODD = (
	qw(Maria IVAN lvan t0ad BigToad toaaad toadstool 4cme ADMIN ΣΟΦΟΣ İvan IŞIK Straße МАРИЯ рaypal 😀 K ǅ),
	' ', "I\xCC\x87", "e\xCC\x81", 'a' x 40);

# Names whose lower() depends on the locale or on neighbours, and rows that they may meet.
my @TRICKY = (qw(ΣΟΦΟΣ SIK STRASSE), "I\xCC\x87zmir");
my @THEIR_ROWS = qw(σοφος izmir);

sub pick
{
	my @choices = @_;

	return $choices[ rand @choices ];
}

sub random_name
{
	return pick(@WORDS, @WORDS, @ODD)
	  . pick('', '', 1 + int rand 30, pick('_', '.', '', '..') . pick(@WORDS, @ODD));
}

# The database's verdicts on [NAME, SCOPE, LANGUAGE], with undef for an error.
sub verdicts
{
	my ($session, $namespace, @questions) = @_;
	my @arrays;

	for my $column (0 .. 2)
	{
		push @arrays, Namecheck::Copy::texts(map { $_->[$column] } @questions);
	}
	return @{ $JSON->decode($session->query(
		"SELECT json_agg(verdict) FROM username_explain_many($arrays[0], '$namespace', $arrays[1], languages => $arrays[2])")) };
}

# Compares a core's verdicts with the database's, and counts them by reason.
sub compare
{
	my ($label, $core, $session, $namespace, @questions) = @_;
	my @expected = verdicts($session, $namespace, @questions);
	my (%counts, @wrong);

	for my $question (@questions)
	{
		my $theirs = shift @expected;
		my $ours = $core->check($question->[0], scope => $question->[1], language => $question->[2]) // next;

		$counts{$_}++ for 'all', $ours->{reason};

		# A free name is found so by another layer if the server's filter errs.
		delete @{$_}{qw(decided_by)} for grep { $_ && $_->{available} } $ours, $theirs;
		push @wrong, [ $question, $ours, $theirs ] if !$theirs || $JSON->encode($ours) ne $JSON->encode($theirs);
	}
	is_deeply([ map { $JSON->encode($_) } splice @wrong, 0, 3 ], [], "$label: no verdict differs");
	return \%counts;
}

my %POLICIES = (
	none => '{}',
	site => q({"preset": "handle", "languages": ["en", "fa", "ru", "el", "ja", "de", "tr"], "lookalikes": true,
		"reserved": ["acme*", "*_bot", "sık", "straße", "İvan7"], "blocked": ["toad"], "blocked_anywhere": ["иван2"],
		"allowed": ["toadstool", "acme_mail"], "cooldown": "1 day",
		"patterns": [{"pattern": "[^x].*", "message": {"en": "No x.", "fa": "نه"}}], "pattern": ".*[^9]"}),
	lists => '{"reserved": ["admin", "sık", "straße", "ivan*"], "blocked": ["toad"]}');

my $UUID = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11';
my %SCOPES = (
	none => [ 'int', '{}', '{"realm": 1}', '[]', '{' ],
	smallint => [ 'smallint', map { qq({"realm": $_}) } 7, -7, '"7"', 32767, 32768, 'null', '7.0', '"x"' ],
	bigint => [ 'bigint', '{}', map { qq({"realm": $_}) } 7, -7, 1 << 40, -(1 << 40), '-9223372036854775808', '9223372036854775808' ],
	text => [ 'varchar(4)', map { qq({"realm": $_}) } '"acme"', '"ACME"', '"\u00e9t\u00e9"', '"été"', 12, '"toolong"', '1e1' ],
	uuid => [ 'uuid', map { qq({"realm": "$_"}) } $UUID, uc $UUID, $UUID =~ s/1$/2/xr, $UUID =~ s/-//gxr, 'x' ]);

sub has_collation
{
	my ($name) = @_;

	return $dba->query("SELECT count(*) FROM pg_collation WHERE collname = '$name'") > 0;
}

# Makes a namespace with rows and holds.  Returns its name, and the scopes to try.
sub create
{
	my ($type, $key, $fold, $policy, $scope) = @_;
	my ($scope_type, @scopes) = @{ $SCOPES{$scope} };
	my $realm = $scope eq 'none' ? '' : 'realm, ';
	my $lookalike = { uuid => q{username_skeleton(lower(name), '._')}, smallint => 'username_skeleton(name)' }->{$scope}
	  // 'username_lookalike_key(name)';
	my $namespace = 'n' . $dba->query(q{SELECT nextval('numbers')});
	my @valid = $scope eq 'none' ? '{}' : @scopes[ $scope eq 'bigint' ? (1 .. 4) : (0 .. 2) ];
	my $names = Namecheck::Copy::texts(@THEIR_ROWS, map { random_name() } 1 .. 150);
	my $given = Namecheck::Copy::texts(($valid[0]) x @THEIR_ROWS, map { pick(@valid) } 1 .. 150);
	my $stored = $fold ? "$fold(name)" : 'name';

	$dba->query(
		qq{CREATE TABLE $namespace (id serial PRIMARY KEY, realm $scope_type, name $type);
		   CREATE UNIQUE INDEX ON $namespace ($realm$key); CREATE INDEX ON $namespace ($realm$lookalike);
		   INSERT INTO $namespace (realm, name) SELECT (scope::json ->> 'realm')::$scope_type, $stored
		   FROM unnest($names, $given) AS given (name, scope) WHERE length(name) < 20 ON CONFLICT DO NOTHING;
		   SELECT namecheck_watch('$namespace', 'name', '$namespace', fold => nullif('$fold', ''));
		   SELECT count(*) FROM namecheck_apply('$POLICIES{$policy}', '$namespace');
		   SELECT username_hold('sam' || i, 'holder' || i, namespace => '$namespace', scope => '$valid[0]')
		   FROM generate_series(1, 15) i;
		   SELECT namecheck_reserve('{mail1*}', '$namespace', expires_at => now() + '1 day') WHERE '$policy' = 'site';
		   DELETE FROM $namespace WHERE id % 10 = 0;
		   SELECT namecheck_rebuild(namespace) FROM namecheck_status WHERE state <> 'ready'});
	return ($namespace, (@valid) x 8, @scopes);
}

# Teaches a new mirror the taken names, and compares it with the database.
sub try_mirror
{
	my ($label, $session, $namespace, @scopes) = @_;
	my $copy = Namecheck::Copy->new($session, $namespace);
	my @questions = map { [ random_name(), pick(@scopes), pick('en', 'fa') ] } 1 .. 500;

	push @questions, map { [ $_, $scopes[0], 'en' ] } @TRICKY, map { "sam$_" } 1 .. 15;
	ok($copy->catch_up, "$label: is mirrored") or diag $copy->info->{detail};
	$copy->ask(@questions)->();
	my $counts = compare($label, $copy, $session, $namespace, @questions);

	ok($counts->{all} > 250 && $counts->{available} > 30 && $counts->{taken} > 5, "$label: most names are answered")
	  or diag explain $counts;
	return ($copy, $counts);
}

$dba->query('SET client_min_messages = error; CREATE SEQUENCE numbers; CREATE EXTENSION citext');

my @setups = (
	[ 'text', 'name', '', 'none', 'none' ],
	[ 'text', 'lower(name)', '', 'site', 'bigint' ],
	[ 'varchar(20)', 'lower(name)', '', 'lists', 'text' ],
	[ 'citext', 'name', '', 'site', 'smallint' ],
	[ 'text', 'name', 'lower', 'site', 'uuid' ],
	[ 'text', 'name', 'upper', 'lists', 'none' ]);

push @setups, map { [ qq{text COLLATE "$_"}, 'lower(name)', '', $_ =~ /tr/x ? 'lists' : 'none', 'none' ] }
  grep { has_collation($_) } qw(tr-x-icu lt-x-icu);
push @setups, [ 'text COLLATE pg_unicode_fast', 'casefold(name)', '', 'lists', 'bigint' ]
  if has_collation('pg_unicode_fast');

for my $setup (@setups)
{
	try_mirror("@$setup", $dba, create(@$setup));
}

# One site, in depth.
my ($site) = create('text', 'lower(name)', '', 'site', 'none');
my ($copy, $counts) = try_mirror('a site', $dba, $site, '{}');
my @typed = map { random_name() } 1 .. 200;
my $typed = Namecheck::Copy::texts(@typed);

ok((all { $counts->{$_} } qw(blocked reserved bad_character bad_separator bad_format too_short too_long mixed_scripts)),
	'it refuses for each reason that needs no table') or diag explain $counts;

my $policy = Namecheck::Core->new;
my $normalized = $JSON->decode($dba->query("SELECT json_agg(username_normalize(name, '$site')) FROM unnest($typed) name"));

is($policy->policy($POLICIES{site}), undef, 'a policy reads the same document');
for my $core ($copy, $policy)
{
	is_deeply([ map { $core->normalize($_) } @typed ], $normalized, 'names are normalized alike');
}

my @offers = grep { defined } map { $copy->suggest($_, 3) } @typed;

cmp_ok(scalar(grep { @$_ == 3 } @offers), '>', 100, 'a mirror suggests for most names');
is_deeply([ grep { !$_->{available} } verdicts($dba, $site, map { [$_] } map { @$_ } @offers) ],
	[], 'and only names that are available');
is_deeply($copy->suggest('Maria Lopez Diaz', 1),
	[ $dba->query("SELECT username_suggest('Maria Lopez Diaz', 1, '$site')") ], q{with the server's first choice});
is_deeply([ map { $copy->suggest($_, 3) } qw(acme_inc toad) ], [ [], [] ], 'and none for a listed name');

$dba->query(
	qq{CREATE TABLE empty (name text UNIQUE); CREATE INDEX ON empty (username_lookalike_key(name));
	   SELECT namecheck_watch('empty', 'name', 'empty'), (SELECT count(*) FROM namecheck_apply('$POLICIES{site}', 'empty'))});
is(compare('a policy', $policy, $dba, 'empty', map { [ random_name(), undef, 'fa' ] } 1 .. 600)->{all},
	600, 'a policy answers every name');

for my $document (
	'[]', '"{}"', '{"reserverd": []}', '{"preset": "handel"}', '{"version": 2}', '{"min_length": 9, "max_length": 3}',
	'{"alphabet": "[a-z]"}', '{"languages": ["en", "jp"]}', '{"lookalikes": "o"}', '{"cooldown": 30}',
	'{"cooldown_limit": 1001}', '{"blocked": ["a", true]}', '{"blocked": "a, b"}', '{"blocked": ["a"], "allowed": ["A"]}',
	'{"unreserved": ["x"]}', '{"patterns": [{"message": 1, "pattern": "a"}]}', '{"pattern": ""}',
	'{"reserved": ["' . 'a' x 1001 . '"]}')
{
	$dba->query(
		q{CREATE OR REPLACE FUNCTION refusal(document jsonb) RETURNS json LANGUAGE plpgsql AS $$
		  DECLARE hint text;
		  BEGIN PERFORM namecheck_apply(document, 'empty'); RETURN 'null';
		  EXCEPTION WHEN OTHERS THEN GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
			RETURN json_build_object('code', SQLSTATE, 'message', SQLERRM, 'hint', hint);
		  END $$}) if $document eq '[]';
	is_deeply($policy->policy($document) // 'accepted', $JSON->decode($dba->query("SELECT refusal('$document')")),
		'both refuse ' . substr $document, 0, 50);
}

# What else a caller gives can lift a refusal.
my ($WITH_HOLDER, $WITH_CURRENT_NAME) = (1, 2);

$dba->query("INSERT INTO $site (name) VALUES ('resident')");
$copy->catch_up;
$copy->ask(['resident'])->();
for ([ 0, 'available too_short blocked taken' ], [ $WITH_HOLDER, 'available too_short - taken' ], [ $WITH_CURRENT_NAME, 'available - - -' ])
{
	my ($flags, $reasons) = @$_;

	is(join(' ', map { ($copy->check($_, flags => $flags) // { reason => '-' })->{reason} } qw(newcomer ab big_toad resident)),
		$reasons, "with flags $flags");
}
is($copy->check($_), undef, 'invalid text is left to the database') for "nob\0dy", "nob\xFFdy", "nob\xED\xA0\x80dy";

# A role that may not read the lists.
$dba->query("CREATE ROLE app; GRANT SELECT (name) ON $site TO app");
my $app = session($node);

$app->query('SET ROLE app');
unlike($app->query("SELECT namecheck_mirror_describe(2, '$site')"), qr/acme|toad|_bot|mail1/x, 'is told no entry');
(undef, $counts) = try_mirror('hidden lists', $app, $site, '{}');
ok(!$counts->{blocked} && !$counts->{reserved}, 'so the database refuses listed names');

# What only the application can test.
for my $change (q{SELECT namecheck_set_option('pattern', '\w+', '%s')},
	q{SELECT namecheck_set_option('pattern', '([a-z]+)*', '%s')},
	q{SELECT namecheck_set_option('pattern', NULL, '%1$s'); ALTER TABLE %1$s ADD CHECK (name <> 'y')})
{
	$dba->query(sprintf $change, $site);
	$copy->catch_up;
	$copy->call('predicate', -1);
	my @without = ($copy->check('newcomer'), $copy->suggest('newcomer', 1), $copy->check('ab')->{reason});

	$copy->call('predicate', 1);
	is_deeply([ @without, $copy->available('newcomer') ], [ undef, undef, 'too_short', 'newcomer' ], "needs a predicate: $change");
}

# Another encoding, another version, and damaged replies.
$dba->query(q{CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0});
my $latin = session($node, 'latin');

$latin->query(
	q{SET client_encoding = UTF8; CREATE EXTENSION namecheck; CREATE TABLE t (name text); CREATE UNIQUE INDEX ON t (lower(name));
	  INSERT INTO t VALUES ('bob'), ('josé'); SELECT namecheck_watch('t', 'name'), namecheck_block('{toad}'), namecheck_rebuild()});
$copy = Namecheck::Copy->new($latin);
$copy->catch_up;
is_deeply([ $copy->available(qw(Bob josé rené toad free)), $copy->normalize('free') ], [ 'free', undef ], 'in LATIN1, only ASCII is judged');

$copy = Namecheck::Copy->new($dba, $site);
my $description = $copy->fetch;

$copy->call('feed', 0, $description =~ s/"core":[ ]/"core": 9/xr);
like($copy->info->{detail}, phrase('different versions'), 'another version is not followed');

my $failures = 0;

for (1 .. 300)
{
	my $damaged = $description;

	substr $damaged, rand length $damaged, 1, pick(qw(0 9 - " [ ] null 99999999999), '');
	$copy->call('mirror', 0);
	$copy->call('request', 0);
	$failures += ($copy->call('feed', 0, $damaged))[0] < 0;
}
cmp_ok($failures, '>', 100, 'a damaged description is refused, or at least does no harm');

$copy->call('mirror', 0);
$copy->catch_up;
for my $damage (sub { substr shift, 0, -1 }, sub { shift . 'x' }, sub { "\3" . substr shift, 1 })
{
	like(($copy->call('feed', 0, $damage->($copy->fetch)))[1], phrase('08P01'), 'a damaged poll is refused');
}
is($copy->step, 'current', 'and the next goes on');

done_testing;

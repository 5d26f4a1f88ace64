#!/usr/bin/perl
#
# Look-alikes beside other sessions: which partitions a write reads and waits
# for, rivals that only share a key, long lists of them, and mirrors.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);
use Namecheck::Copy;

my $node = start_quiet_node('lookalikes');
my ($dba, $ann, $bob) = map { session($node) } 1 .. 3;

# Only the primary key can tell which partition has a name.
$dba->query(<<~'EOT');
	CREATE TABLE users (name text COLLATE "C" PRIMARY KEY, alias text) PARTITION BY RANGE (name);
	CREATE TABLE low PARTITION OF users FOR VALUES FROM (MINVALUE) TO ('m');
	CREATE TABLE high PARTITION OF users FOR VALUES FROM ('m') TO (MAXVALUE);
	CREATE INDEX users_alias ON users (alias);
	CREATE INDEX ON users (username_lookalike_key(name));
	CREATE INDEX ON users (username_lookalike_key(alias));
	INSERT INTO users VALUES ('nike', NULL), ('oscar', NULL);
	SELECT namecheck_watch('users', 'name'), namecheck_set_option('lookalikes', 'on');
	SELECT namecheck_rebuild()
	EOT
$ann->query(q{SET lock_timeout = '5s'});

sub insert
{
	my ($session, $values) = @_;

	return $session->outcome("INSERT INTO users VALUES ($values)");
}

# Runs some writes while another partition is wholly locked.
sub free_names_pass
{
	my ($suffix, $label) = @_;

	$dba->query('BEGIN; LOCK high');
	is(insert($ann, "'ada$suffix', 'dad$suffix'), ('bea$suffix', 'dee$suffix'"), '', "$label: free names read no other partition");
	is($ann->outcome("UPDATE users SET name = 'eda$suffix' WHERE name = 'ada$suffix'"), '', "$label: nor does a rename");
	$ann->query("BEGIN; SET LOCAL namecheck.holder = 'a'; SELECT username_hold('ked$suffix', 'a')");
	is(insert($ann, "'ked$suffix'"), '', "$label: nor a name that was held");
	$ann->query('COMMIT');
	return $dba->query('COMMIT');
}

free_names_pass(2, 'one column');
$dba->query(q{SELECT namecheck_watch('users', 'alias', index_name => 'users_alias'); SELECT namecheck_rebuild()});
free_names_pass(3, 'two exclusive columns');

# A name that the filter cannot rule out has to be looked for in every partition.
$dba->query('BEGIN; REINDEX TABLE high');
is(insert($ann, q{'0scar'}), '23514', 'a look-alike is found in a partition that is being reindexed');
is(insert($ann, q{'abe', 'nike'}), '23505', 'so is a name in the other column');
is(insert($ann, q{'hike'}), '', 'and a name that only shares a key does not wait for it');
is($dba->outcome('REINDEX TABLE low; COMMIT'), '', 'the migration goes on');

is(insert($ann, q{'dot4', 'dat4'), ('d0t4', 'dit4'}), '23514', 'two rows of one statement are compared');
is(insert($ann, q{'dot4', 'dat4'), ('dat4', 'dit4'}), '23505', 'across columns too');

$bob->query(q{BEGIN; INSERT INTO users VALUES ('ali')});
is(insert($ann, q{'all'}), '', 'a write does not wait for an uncommitted row that only shares its key');
$ann->start(q{SELECT username_hold('a.li', 'a')::text LIKE '(f,too_similar,%'});
$dba->wait_until_blocked($ann);
$bob->query('COMMIT');
is($ann->finish, 't', 'a hold does wait for a look-alike');

# Bob is the first with this key, but Ann's grant lets her pass his row without a search.
$ann->query(q{SET namecheck.holder = 'a'; RESET lock_timeout; BEGIN; SELECT namecheck_grant('kappa', 'a')});
$bob->start(q{INSERT INTO users VALUES ('kap.pa')});
$dba->wait_until_blocked($bob);
$ann->query(q{INSERT INTO users VALUES ('kappa'); COMMIT});
is($bob->finish_outcome, '23514', 'a writer that a granted name has overtaken finds it');

$dba->query(q{SELECT namecheck_unwatch('users', 'alias'), namecheck_rebuild(), namecheck_rebuild('namecheck_hold')});
my $mirror = Namecheck::Copy->new($dba);
$dba->query(q{INSERT INTO users VALUES ('Idea'); SELECT username_hold('pixel', 'p')});
ok($mirror->catch_up, 'a mirror follows the key');
is(join(' ', $mirror->available(qw(NlKE 0s-car ldea p.ixel tiger Zed_42))), 'tiger Zed_42', 'and answers for free names only');

# These have one key and are not alike, and each takes long to compare.
$dba->query(<<~'EOT');
	SET namecheck.enforce = off;
	INSERT INTO users SELECT translate(i::bit(7)::text, '01', 'hn') || repeat('.', 40000) FROM generate_series(0, 127) i;
	RESET namecheck.enforce;
	SET statement_timeout = '20ms'
	EOT
is($dba->outcome($_), '57014', "can be cancelled: $_")
  for q{SELECT username_check('vvvvvvv')}, q{INSERT INTO users VALUES ('vvvvvvv')}, 'SELECT namecheck_audit()';

$_->quit for $dba, $ann, $bob;
$node->stop;
done_testing();

# Recording a custom key in a source's triggers never makes DDL wait.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);

my $node = start_quiet_node('concurrent_ddl');
my ($first, $second, $writer) = map { session($node) } 1 .. 3;
my $INDEX = q{ON users (replace(name, '.', ''))};

sub set_up
{
	return $first->query(
		q{DROP TABLE IF EXISTS users; CREATE TABLE users (name text UNIQUE); SELECT namecheck_watch('users', 'name')});
}

# The number of triggers that record a custom key.
sub records
{
	return $writer->query(q{SELECT count(*) FROM pg_trigger WHERE position('custom_key=on' IN tgargs) > 0});
}

for my $end (qw(COMMIT ROLLBACK))
{
	set_up();
	$first->query("BEGIN; CREATE UNIQUE INDEX $INDEX");
	is($second->outcome("SET lock_timeout = '5s'; CREATE UNIQUE INDEX $INDEX; RESET lock_timeout"),
		'', 'CREATE INDEX does not wait for another');
	$first->query($end);
	$first->query('ALTER TABLE users ADD note text') if $end eq 'ROLLBACK';
	is(records(), 2, "the key is recorded after that one's $end");
}

set_up();
$writer->query(q{BEGIN; INSERT INTO users VALUES ('ann')});
$first->start("CREATE UNIQUE INDEX CONCURRENTLY $INDEX");
$writer->wait_until_blocked($first);

# With its caches filled, LOCK holds no snapshot that the build would wait for.
$second->query('BEGIN; LOCK users IN ACCESS SHARE MODE; ROLLBACK');
$second->start('BEGIN; LOCK users');
$writer->wait_until_blocked($second);
$writer->query('COMMIT');
$_->finish for $first, $second;
is(records(), 0, 'CREATE INDEX CONCURRENTLY leaves the triggers to a migration that has locked the table');
$second->query('ALTER TABLE users RENAME name TO handle; COMMIT');
is(records(), 2, 'which records the key');

$_->quit for $first, $second, $writer;
$node->stop;
done_testing();

# A publication of all tables stops no hold, and carries them to a subscriber.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_quiet_node session);
use Namecheck::Holds qw(reasons);

my $publisher = start_quiet_node('publisher', '', allows_streaming => 'logical');
my $subscriber = start_quiet_node('subscriber', 'wal_retrieve_retry_interval = 50ms');
my ($writer, $reader) = map { session($_) } $publisher, $subscriber;
my $holds = 'SELECT count(*), sum(hashtext(h::text)) FROM namecheck_data.namecheck_hold h';

$_->query(q{CREATE TABLE users (id int PRIMARY KEY, name text UNIQUE); SELECT namecheck_watch('users', 'name')})
  for $writer, $reader;
$writer->query(
	q{CREATE PUBLICATION everything FOR ALL TABLES; INSERT INTO users VALUES (1, 'ann');
	  SELECT namecheck_set_option('cooldown', '1 day'), username_hold('early', 'e')});
is(reasons($reader, 'early'), 'available', 'the subscriber starts with no holds');
$reader->query(
	'CREATE SUBSCRIPTION everything CONNECTION $$' . $publisher->connstr('postgres') . '$$ PUBLICATION everything');
$reader->wait_until(q{bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel});
$reader->query('SET namecheck.auto_rebuild = on');
$reader->wait_until(q{bool_and(state = 'ready' AND progress IS NULL) FROM namecheck_status});
$reader->query('RESET namecheck.auto_rebuild');
is($reader->status('state', 'namecheck_hold'), 'ready', 'it has a filter of holds');

for (
	[ 'SELECT', 'early', 'held' ],
	[ q{SELECT username_hold('bob', 'b')}, 'bob', 'held' ],
	[ q{SELECT username_hold('bob', 'b', '1 hour')}, 'bob', 'held' ],
	[ q{SELECT username_release('early', 'e')}, 'early', 'available' ],
	[ q{SET namecheck.holder = 'b'; INSERT INTO users VALUES (2, 'bob')}, 'bob', 'taken' ],
	[ q{UPDATE users SET name = 'anna' WHERE id = 1}, 'ann', 'held' ],
	[ q{UPDATE users SET name = 'ann' WHERE id = 1}, 'anna', 'held' ],
	[ q{SELECT namecheck_grant('brand', 'g')}, 'brand', 'held' ])
{
	my ($sql, $name, $reason) = @{$_};

	$writer->query($sql);
	$reader->wait_until(sprintf q{concat(count, '|', sum) = '%s' FROM (%s) AS here}, $writer->query($holds), $holds);
	is(reasons($reader, $name), $reason, "$name is $reason after $sql");
}
is($reader->query(q{SELECT string_agg(name, ' ') FROM namecheck_kept_names WHERE kind = 'cooldown'}),
	'anna', 'the subscriber starts no cool-down of its own');
is($reader->query(q{SELECT usernames_maybe_taken('{anna, brand, nobody}')}), '{t,t,f}', 'the filters follow');
is($reader->query(q{SELECT available FROM username_check('anna', current_name => 'ann')}),
	't', 'a cool-down is for the same row there');

# Owners and tables are stored by OID, so they stay on their own server.
$writer->query(
	q{CREATE ROLE blog; CREATE TABLE posts (name text UNIQUE); ALTER TABLE posts OWNER TO blog;
	  SELECT namecheck_watch('posts', 'name', 'posts'), namecheck_set_option('owners', 'blog');
	  SELECT namecheck_take_over('default'), namecheck_reserve('{last}')});
$reader->wait_until(q{reason = 'reserved' FROM username_check('last')});
is( $reader->query(q{SELECT namespace, option FROM namecheck_data.options() ORDER BY 1, 2}),
	"default|owner\ndefault|table", "the publisher's owners do not replace the subscriber's");

$_->quit for $writer, $reader;
$subscriber->stop;
$publisher->stop;
done_testing();

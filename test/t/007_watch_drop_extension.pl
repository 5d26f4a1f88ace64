# Dropping the extension waits for an open writer, who can finish its work.

use strict;
use warnings FATAL => 'all';

use Test::More;

use Namecheck qw(start_node session);

my $node = start_node('drop', conf => "namecheck.auto_rebuild = off\ndeadlock_timeout = 200ms");
my $admin = session($node);

$admin->query(
	q{DROP EXTENSION namecheck;
	  CREATE ROLE installer; GRANT CREATE ON DATABASE postgres TO installer;
	  CREATE TABLE users (name text UNIQUE);
	  CREATE TABLE teams (name text UNIQUE) PARTITION BY LIST (name);
	  CREATE TABLE teams_rest PARTITION OF teams DEFAULT});

my $EXTENSION = 'DROP EXTENSION namecheck CASCADE';
my $reserve = q{SELECT FROM ext.namecheck_reserve('{late}')};

# The drop, the table that the writer has written, and what it does meanwhile.
my @cases = (
	[ $EXTENSION, 'users', q{INSERT INTO users VALUES ('admin2')} ],
	[ $EXTENSION, 'users', $reserve ],
	[ $EXTENSION, 'users', q{SELECT FROM ext.username_check('admin')} ],
	[ $EXTENSION, 'users', 'SELECT FROM ext.namecheck_status' ],
	[ $EXTENSION, 'teams', $reserve ],
	[ $EXTENSION, 'teams_rest', $reserve ],
	[ 'DROP EXTENSION IF EXISTS absent, namecheck CASCADE', 'users', $reserve ],
	[ 'DROP SCHEMA ext CASCADE', 'users', $reserve ],
	[ 'DROP OWNED BY installer CASCADE', 'users', $reserve ]);

for my $case (@cases)
{
	my ($drop, $table, $meanwhile) = @{$case};
	my $label = "$drop, beside a writer of $table who runs $meanwhile";

	$admin->query(
		q{TRUNCATE users, teams; DROP SCHEMA IF EXISTS ext CASCADE; CREATE SCHEMA ext AUTHORIZATION installer;
		  GRANT CREATE ON DATABASE postgres TO installer;
		  SET ROLE installer; CREATE EXTENSION namecheck SCHEMA ext; RESET ROLE;
		  SELECT ext.namecheck_watch('users', 'name'), ext.namecheck_watch('teams', 'name');
		  SELECT ext.namecheck_set_rules(), ext.namecheck_reserve('{admin}')});

	my ($writer, $dropper) = (session($node), session($node));

	$writer->query("BEGIN; INSERT INTO $table VALUES ('ann')");
	$dropper->start($drop);
	$admin->wait_until_blocked($dropper);
	$writer->start("$meanwhile; COMMIT; SELECT count(*) FROM $table WHERE name = 'ann'");
	is($writer->finish_outcome, 1, "$label: the writer commits");
	is($dropper->finish_outcome . $admin->query(q{SELECT count(*) FROM pg_extension WHERE extname = 'namecheck'}),
		0, "$label: the drop succeeds");
	$_->quit for $writer, $dropper;
}

# Drops that leave the extension alone, or are refused, wait for no writer.
$admin->query(
	q{DROP SCHEMA IF EXISTS ext CASCADE; CREATE EXTENSION namecheck; SELECT namecheck_watch('users', 'name');
	  CREATE SCHEMA unrelated; CREATE ROLE stranger; SET lock_timeout = '10s'});
my $writer = session($node);

$writer->query(q{BEGIN; INSERT INTO users VALUES ('bob')});
for (
	[ 'DROP SCHEMA unrelated CASCADE', '' ],
	[ 'DROP OWNED BY stranger CASCADE', '' ],
	[ "SET ROLE stranger; $EXTENSION", '42501' ],
	[ 'DROP SCHEMA public CASCADE', '42501' ])
{
	my ($drop, $expected) = @{$_};

	$admin->start($drop);
	is($admin->finish_outcome, $expected, "no wait: $drop");
}

$_->quit for $admin, $writer;
$node->stop;
done_testing();

# PgBouncer in transaction mode: clients take turns on the same backends, and
# must not inherit each other's rights or holds.

use strict;
use warnings FATAL => 'all';

use IPC::Cmd qw(can_run);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node session observer phrase);
use Namecheck::Holds qw(kept_names are_kept reasons);
use Namecheck::Tables qw(users);

plan skip_all => 'pgbouncer is not installed' unless can_run('pgbouncer');

my $node = start_quiet_node('pooled');
my $folder = PostgreSQL::Test::Utils::tempdir_short;
my ($host, $port) = ($node->host, $node->port);
my $user = $node->safe_psql('postgres', 'SELECT current_user');

append_to_file("$folder/users", qq{"$user" ""\n});
append_to_file(
	"$folder/pgbouncer.ini", <<"END");
[databases]
postgres = host=$host port=$port pool_size=3
single = host=$host port=$port dbname=postgres pool_size=1
[pgbouncer]
pool_mode = transaction
unix_socket_dir = $folder
listen_port = $port
auth_type = trust
auth_file = $folder/users
END

my $pooler = IPC::Run::start([ 'pgbouncer', "$folder/pgbouncer.ini" ], \undef);
END { local $? = $?; $pooler->kill_kill if $pooler }

my $pool = "host=$folder port=$port";
$node->safe_psql('postgres', users() . 'CREATE ROLE stranger');
my $direct = observer($node);
$direct->wait_until("(pg_stat_file('$folder/.s.PGSQL.$port', true)).size IS NOT NULL");

# A later -d overrides the first.
my $observer = observer($node, arguments => [ -d => "$pool dbname=postgres" ]);

$observer->query(q{SELECT namecheck_watch('users', 'name'); SELECT namecheck_rebuild()});
$observer->begin;
$observer->expect('through the pool');
$observer->query(q{INSERT INTO users VALUES (0, 'newcomer')});
$observer->expect('a sign-up');
$observer->query(
	q{ALTER TABLE users DISABLE TRIGGER ALL; INSERT INTO users VALUES (0, 'smuggled');
	  ALTER TABLE users ENABLE TRIGGER ALL});
$observer->expect('a bypass', state => 'unavailable', detail => phrase('ENABLE ALWAYS'));
$observer->recover('a bypass');

my ($ann, $bob) = map { session($node, 'postgres', -d => "$pool dbname=single") } 1 .. 2;
my $check = q{SELECT username_maybe_taken('carol'), username_available('carol')};

is($ann->pid, $bob->pid, 'two clients share a backend');
is($ann->query($check), 'f|t', 'one finds a name free');
$bob->query(q{INSERT INTO users VALUES (0, 'carol')});
is($ann->query($check), 't|f', 'until the other takes it');
like($bob->error("BEGIN; SET LOCAL ROLE stranger; $check; ROLLBACK"),
	qr/42501/x, "one client's right to check does not pass to the next");
$bob->query('DISCARD ALL');
is($ann->query("$check, username_maybe_taken('dave')"), 't|f|f', 'DISCARD ALL does no harm');
$observer->quit;

# Holds

my $insert = q{INSERT INTO users VALUES (10, 'carol')};
my $as_ann = q{BEGIN; SET LOCAL namecheck.holder = 'ann';};

$direct->query('DROP TABLE users;' . kept_names() . 'SELECT namecheck_rebuild()');
is($ann->query('SELECT pg_backend_pid()'), $bob->query('SELECT pg_backend_pid()'), 'they still share a backend');
are_kept($ann, 'through the pool');
is($ann->query(qq{$as_ann SELECT available FROM username_hold('carol', 'ann'); COMMIT}), 't', 'one holds a name');
is(reasons($bob, 'carol') . ' ' . $bob->outcome($insert), 'held 23514', 'the other does not become its holder');

$bob->query('DISCARD ALL');
is($ann->query("$as_ann SELECT username_available('carol'); COMMIT"), 't', 'the hold outlasts DISCARD ALL');
$ann->query("$as_ann $insert; COMMIT");
is(reasons($bob, 'carol'), 'taken', 'a later transaction uses it');

$_->quit for $ann, $bob, $direct;
done_testing();

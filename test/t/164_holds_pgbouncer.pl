# Holds through PgBouncer in transaction mode, where two people share a backend.

use strict;
use warnings FATAL => 'all';

use IPC::Cmd qw(can_run);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_quiet_node session);
use Namecheck::Holds qw(kept_names are_kept reasons);

plan skip_all => 'pgbouncer is not installed' unless can_run('pgbouncer');

my $node = start_quiet_node('pooled');
my $folder = PostgreSQL::Test::Utils::tempdir_short;
my ($host, $port) = ($node->host, $node->port);
my $direct = session($node);

append_to_file("$folder/users", '"' . $direct->query('SELECT current_user') . qq{" ""\n});
append_to_file(
	"$folder/pgbouncer.ini", <<"END");
[databases]
postgres = host=$host port=$port pool_size=1
[pgbouncer]
pool_mode = transaction
unix_socket_dir = $folder
listen_port = $port
auth_type = trust
auth_file = $folder/users
END

my $pooler = IPC::Run::start([ 'pgbouncer', "$folder/pgbouncer.ini" ], \undef);
END { local $? = $?; $pooler->kill_kill if $pooler }

$direct->query(kept_names() . 'SELECT namecheck_rebuild()');
$direct->wait_until("(pg_stat_file('$folder/.s.PGSQL.$port', true)).size IS NOT NULL");

my ($ann, $bob) = map { session($node, 'postgres', -d => "host=$folder port=$port dbname=postgres") } 1 .. 2;
my $insert = q{INSERT INTO users VALUES (10, 'carol')};
my $as_ann = q{BEGIN; SET LOCAL namecheck.holder = 'ann';};

is($ann->pid, $bob->pid, 'two clients share a backend');
are_kept($ann, 'through the pool');
is($ann->query(qq{$as_ann SELECT available FROM username_hold('carol', 'ann'); COMMIT}), 't', 'one holds a name');
is(reasons($bob, 'carol') . ' ' . $bob->outcome($insert), 'held 23514', 'the other does not become its holder');

$bob->query('DISCARD ALL');
is($ann->query("$as_ann SELECT username_available('carol'); COMMIT"), 't', 'the hold outlasts DISCARD ALL');
$ann->query("$as_ann $insert; COMMIT");
is(reasons($bob, 'carol'), 'taken', 'a later transaction uses it');

$_->quit for $ann, $bob, $direct;
done_testing();

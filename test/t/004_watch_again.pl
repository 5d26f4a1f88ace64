# Calling namecheck_watch again: it keeps the fold and the index, warns of the
# options that it drops, and mends the extension's own triggers.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Namecheck qw(start_node session phrase);

my $node = start_node('again', conf => 'namecheck.auto_rebuild = off');
my $admin = session($node);
my %options = (
	index_name => q{'users_name_key'},
	fold => q{'lower'},
	false_positive_rate => 0.001,
	capacity => 50_000,
	counting => 'true');
my @all = sort keys %options;

# Watch with these options.  Returns those that a warning's first line names, or
# "unnamed" if it names none.
sub watch
{
	my (%given) = @_;

	$admin->query(join(', ', q{SELECT namecheck_watch('users', 'name'}, map { "$_ => $given{$_}" } keys %given) . ')');
	my $warnings = join ' ', $admin->messages =~ /^WARNING:(.*)$/gmx;

	return $warnings && (join(' ', grep { $warnings =~ /\b$_\b/x } @all) || 'unnamed');
}

$admin->query('CREATE TABLE users (name text UNIQUE)');
is(watch(%options), '', 'a first watch drops nothing');
is(watch(%options), '', 'nor does the same again');
is(watch(%options, fold => q{'upper'}, capacity => 60_000), '', 'nor do other values');

for my $option (@all)
{
	watch(%options);
	is(watch(%options{ grep { $_ ne $option } @all }), $option =~ /fold|index/x ? '' : $option, "leaving out $option");
}

watch(%options);
is(watch(capacity => 70_000), 'counting false_positive_rate', 'giving only a capacity');
like($admin->messages, phrase('DETAIL', 'namecheck_watch(', 'capacity => 50000'), 'the detail has the earlier call');
$admin->query(q{INSERT INTO users VALUES ('ann')});
is($admin->query(q{SELECT username_available('ANN')}), 'f', 'the fold stays');
like($admin->query(q{SELECT pg_get_triggerdef(min(oid)) FROM pg_trigger WHERE tgrelid = 'users'::regclass}),
	phrase('index=users_name_key'), 'and so does the index');
is(watch(capacity => 70_000), '', 'the warning comes only once');
is(watch(capacity => 70_000, fold => q{'none'}, index_name => q{'-'}), '', 'both can be cleared');
is($admin->query(q{SELECT username_available('ANN')}), 't', 'and then the fold is gone');

# The extension's own triggers, as a data-only restore and its like leave them.
my $triggers = q{SELECT tgenabled, pg_get_triggerdef(oid) FROM pg_trigger
				 WHERE tgrelid::regclass::text ^@ 'namecheck_' ORDER BY 2};
my $as_installed = $admin->query($triggers);
my $archive = PostgreSQL::Test::Utils::tempdir . '/archive';

$admin->query(q{SELECT namecheck_set_rules(), namecheck_reserve('{admin}'); CREATE ROLE alice LOGIN});
$admin->query(q{ALTER TABLE users OWNER TO alice; SELECT namecheck_set_option('owner', 'alice')});
$node->command_ok([ qw(pg_dump --no-sync -Fc -f), $archive, 'postgres' ], 'pg_dump');
$admin->query('CREATE DATABASE restored');
$node->command_ok([ qw(pg_restore --schema-only -d restored), $archive ], 'the schema is restored');
$admin->quit;

$admin = session($node, 'restored');
my $owner = session($node, 'restored', qw(-U alice));
my $application = session($node, 'restored');
my $rounds = 0;

sub is_cured
{
	my ($label) = @_;
	my $n = ++$rounds;
	my $verdicts = "SELECT string_agg(reason, ' ') FROM unnest('{kept$n, wild${n}card, z}'::text[]) AS name,
					username_check(name)";

	$owner->query(q{SELECT namecheck_watch('users', 'name', capacity => 70000)});
	is($admin->query($triggers), $as_installed, "$label: the triggers are as installed");

	$owner->query('SELECT namecheck_set_rules(), namecheck_rebuild()');
	is($application->query($verdicts), 'available available too_short', "$label: an open session has answered");

	# As logical replication would write them.
	$admin->query(
		"SET session_replication_role = replica;
		 INSERT INTO namecheck_data.namecheck_reservation VALUES ('default', 'kept$n'), ('default', 'wild$n*');
		 UPDATE namecheck_data.namecheck_rule SET min_length = 1;
		 RESET session_replication_role");
	is($application->query($verdicts), 'reserved reserved available', "$label: and it hears of changes");
	is($application->query("SELECT usernames_maybe_taken('{kept$n, ann, nobody}')"), '{t,t,f}', "$label: as does its filter");
	return;
}

sub alter_own_tables
{
	my ($action) = @_;

	return $admin->query(
		"SELECT format('ALTER TABLE %s $action', tgrelid::regclass)
		 FROM pg_trigger WHERE tgname = 'invalidate' \\gexec");
}

$node->command_ok([ qw(pg_restore --data-only --disable-triggers -d restored), $archive ], 'and then the data');
is($admin->query($triggers), $as_installed, "which leaves the extension's triggers alone");
like($admin->query(q{SELECT detail FROM namecheck_status WHERE namespace = 'default'}),
	phrase('Run: SELECT namecheck_watch('), 'the status gives the cure');
is_cured('--disable-triggers');

# From here on the watched table itself needs no mending.
for my $action ('ENABLE TRIGGER ALL', 'DISABLE TRIGGER ALL', 'ENABLE REPLICA TRIGGER invalidate')
{
	alter_own_tables($action);
	is_cured($action);
}

$admin->query('DROP INDEX namecheck_data.namecheck_reservation_name');
$admin->query($admin->cure('namecheck_reservation'));
$admin->query(q{SELECT namecheck_reserve('{admin, kept1}', 'other'), namecheck_rebuild('namecheck_reservation')});
is($admin->status('state', 'namecheck_reservation'),
	'ready', "the cure for the reservations' index lets two namespaces reserve one name");

# Release 1.1 made the TRUNCATE trigger like this, and a subscription's TRUNCATE would not fire it.
my $watch_copy = q{SELECT namecheck_watch('copied', 'name', 'copied')};

$admin->query("CREATE TABLE copied (name text UNIQUE); $watch_copy");
for my $action ('ENABLE', 'ENABLE REPLICA', 'DISABLE')
{
	$admin->query("ALTER TABLE copied $action TRIGGER namecheck_copied_name_truncate; $watch_copy");
	is($admin->query(q{SELECT string_agg(tgenabled, '') FROM pg_trigger WHERE tgrelid = 'copied'::regclass}),
		'AA', "a watch mends the TRUNCATE trigger after $action");
}

$_->quit for $admin, $owner, $application;
$node->stop;
done_testing();

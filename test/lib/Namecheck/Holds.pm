# A namespace in which a name is kept in each way there is, and a test of it.

package Namecheck::Holds;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use Test::More;

our @EXPORT_OK = qw(kept_names are_kept reasons stored_holds);

# SQL that makes the tables "users" and "orgs", with every option on.
sub kept_names
{
	return <<~'EOT';
		CREATE TABLE users (id int PRIMARY KEY, name text);
		CREATE UNIQUE INDEX ON users (lower(name));
		CREATE INDEX ON users (username_skeleton(name, '._-'));
		CREATE TABLE orgs (name text PRIMARY KEY) PARTITION BY HASH (name);
		CREATE TABLE orgs_0 PARTITION OF orgs FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE orgs_1 PARTITION OF orgs FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		CREATE INDEX ON orgs (username_skeleton(name, '._-'));
		INSERT INTO users VALUES (1, 'former'), (2, 'deleted'), (3, 'other'), (4, 'both'), (5, 'twin1'), (6, 'twinl');
		INSERT INTO orgs VALUES ('acme'), ('both'), ('pair1'), ('pairl');
		SELECT namecheck_watch('users', 'name'), namecheck_watch('orgs', 'name', fold => 'lower');
		SELECT namecheck_set_option('exclusive', 'on'), namecheck_set_option('lookalikes', 'on'),
		       namecheck_set_option('cooldown', '1 day'), namecheck_reserve('{admin, sys*}');
		SELECT username_hold('held', 'h', '1 day'), namecheck_grant('admin', 'g'), namecheck_grant('sys*', 'g');
		UPDATE users SET name = 'renamed' WHERE id = 1;
		DELETE FROM users WHERE id = 2;
		EOT
}

# A query for the holds as lines of text, to compare before and after a restore.
#
# A hold has a row for each of its keys.  The hashes are left out: a parallel
# restore can derive them again before it has loaded the options, and checks
# then derive the rest.  A row that is restored twice does show.
sub stored_holds
{
	return <<~'EOT';
		SELECT DISTINCT concat(CASE WHEN hold ->> 'name' IS NULL THEN hold ELSE hold - 'key' - 'scope' END, ' x', copies)
		FROM (SELECT to_jsonb(h) - 'layout', count(*) FROM namecheck_data.holds() h GROUP BY 1) AS holds (hold, copies)
		EOT
}

# reasons(SESSION, NAME...): what username_check() says of each.
sub reasons
{
	my ($session, @names) = @_;

	return join ' ', map { $session->query("SELECT reason FROM username_check('$_')") } @names;
}

# The name, the holder, the current name, the reason and the write's SQLSTATE.
my @CASES = (
	[ 'HELD', '', undef, 'held', '23514' ],
	[ 'held', 'h', undef, 'available', '' ],
	[ 'he1d', '', undef, 'too_similar', '23514' ],
	[ 'former', '', 'other', 'held', '23514' ],
	[ 'former', '', 'renamed', 'available', '' ],
	[ 'deleted', '', undef, 'held', '23514' ],
	[ 'admin', 'h', undef, 'reserved', '23514' ],
	[ 'admin', 'g', undef, 'available', '' ],
	[ 'system', 'g', undef, 'available', '' ],
	[ 'acme', '', undef, 'taken', '23505' ],
	[ 'acrne', '', undef, 'too_similar', '23514' ]);

# are_kept(SESSION, LABEL, read_only => 1, filters => 0, column => NAME)
#
# One test: checks and writes treat the names of kept_names() as they should,
# and unless there are no filters, a free name is ruled out.
sub are_kept
{
	my ($session, $label, %options) = @_;
	my $column = $options{column} // 'name';
	my (@got, @expected);

	local $Test::Builder::Level = $Test::Builder::Level + 1;

	for (@CASES)
	{
		my ($name, $holder, $current, $reason, $state) = @{$_};
		my $own = defined $current ? "'$current'" : 'NULL';
		my $write =
		  defined $current
		  ? "UPDATE users SET $column = '$name' WHERE $column = $own"
		  : "INSERT INTO users VALUES (0, '$name')";
		my $checked = $session->query(
			"BEGIN; SET LOCAL namecheck.holder = '$holder';
			 SELECT reason, username_maybe_taken('$name') OR available FROM username_check('$name', current_name => $own)");

		push @got, "$name: $checked " . ($options{read_only} ? $state : $session->outcome($write));
		push @expected, "$name: $reason|t $state";
		$session->query('ROLLBACK');
	}
	push @got, $session->query(q{SELECT username_available('nobody'), username_maybe_taken('nobody')});
	push @expected, ($options{filters} // 1) ? 't|f' : 't|t';
	return is_deeply(\@got, \@expected, "names are kept $label");
}

1;

# SQL that creates and fills the tables which many tests use.

package Namecheck::Tables;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

our @EXPORT_OK = qw(users names add_names create_watched);

# users([COUNT]): statements for a table with the names user1, user2 and so on.
sub users
{
	my ($count) = @_;

	$count //= 100;
	return qq{
		CREATE TABLE users (id int, name text UNIQUE);
		INSERT INTO users SELECT i, 'user' || i FROM generate_series(1, $count) AS i;};
}

# names(PREFIX, COUNT): a query for so many names, in a column "username".
sub names
{
	my ($prefix, $count) = @_;

	return "SELECT '$prefix' || n AS username FROM generate_series(1, $count) n";
}

# add_names(TABLE, PREFIX, COUNT): a statement that inserts them.
sub add_names
{
	my ($table, @names) = @_;

	return "INSERT INTO $table (username) " . names(@names) . ';';
}

# create_watched(TABLE, COUNT [, WATCH_ARGUMENT...])
#
# Statements that create a table with the names old1, old2 and so on, and watch
# it in a namespace named after itself.
sub create_watched
{
	my ($table, $count, @arguments) = @_;
	my $watch = join ', ', "'$table', 'username', '$table'", @arguments;

	return
		"CREATE TABLE $table (username text UNIQUE, visits int DEFAULT 0);"
	  . add_names($table, 'old', $count)
	  . "SELECT namecheck_watch($watch);";
}

1;

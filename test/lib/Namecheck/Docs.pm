# Runs the SQL of a page of the manual.
#
#	statements(PAGE)					those of its "sql" blocks, in order
#	run_statement(SESSION, STATEMENT)	one test, if it makes a claim or fails
#
# A statement may be followed, on the line of its semicolon, by
#
#	-- => VALUE				what "psql -At" must print
#	-- => ERROR SQLSTATE	how it must fail
#
# Any other statement must succeed.

package Namecheck::Docs;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(statements run_statement);

my $QUOTED = qr/ \bE'(?:[^'\\]|\\.)*' | '[^']*' | "[^"]*" /xs;
my $DOLLAR_QUOTED = qr/ (?<tag>\$\w*\$) .*? \k<tag> /xs;
my $STATEMENT = qr/ (?> --[^\n]* | $QUOTED | $DOLLAR_QUOTED | [^;] )+ ; /x;
my $META_COMMAND = qr/ \s* \\[^\n]* /x;
my $CLAIM = qr/ [ \t]* --[ ]=>[ ]? (?<claim>[^\n]*) /x;

sub statements
{
	my ($page) = @_;
	my $text = slurp_file($page);
	my @statements;

	while ($text =~ /^[ ]*```sql\n(.*?)^[ ]*```$/gmsx)
	{
		my ($block, $start) = ($1, $-[1]);

		while ($block =~ /\G (?<sql>$META_COMMAND|$STATEMENT) $CLAIM?/gcx)
		{
			my %statement = (sql => $+{sql}, claim => $+{claim});
			my $line = 1 + (substr($text, 0, $start + pos $block) =~ tr/\n//);

			push @statements, { %statement, place => "$page:$line" };
			fail("$page:$line: a claim follows its semicolon")
			  if $statement{sql} =~ /--[ ]=>/x;
		}
		like(
			substr($block, pos($block) // 0),
			qr/\A (?: \s | --(?![ ]=>)[^\n]*\n )* \z/x,
			"$page: a block ends with a whole statement");
	}
	return @statements;
}

sub run_statement
{
	my ($session, $statement) = @_;
	my $claim = $statement->{claim};
	my $output = eval { $session->query($statement->{sql}) };

	if (!defined $output)
	{
		my ($sqlstate) = $session->messages =~ /ERROR:[ ][ ](\w{5}):/x;

		is('ERROR ' . ($sqlstate // 'of psql'), $claim, $statement->{place})
		  or diag($session->messages);
	}
	elsif (defined $claim)
	{
		is($output, $claim, $statement->{place});
	}
	return;
}

1;

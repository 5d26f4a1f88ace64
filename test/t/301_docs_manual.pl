#!/usr/bin/perl
#
# The SQL of the README and the manual.
#
# Each page gets an empty database and one session, which runs the page's "sql"
# blocks in order.  A block that is only to be read is fenced as "postgresql".
# The pages that need several servers have tests of their own.

use strict;
use warnings FATAL => 'all';

use Namecheck qw(start_node session);
use Namecheck::Docs qw(statements run_statement);
use Test::More;

local $ENV{PGCLIENTENCODING} = 'UTF8';
my $node = start_node('docs',
	init => [ extra => [ '--encoding=UTF8', '--locale=C.UTF-8' ] ]);
my @pages = grep { -e && !m{/(?:citus|hosted)[.]md\z}x } 'README.md', glob 'docs/*.md';
my $databases = 0;

for my $page (@pages)
{
	my @statements = statements($page) or next;
	my $database = 'page' . ++$databases;

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	my $session = session($node, $database);
	run_statement($session, $_) for @statements;
	$session->quit;
}
cmp_ok($databases, '>', 0, 'some pages have SQL');

$node->stop;
done_testing();

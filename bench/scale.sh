# shellcheck shell=bash
#
# The sections that ask whether one table's work slows as the database around it
# grows or gets busy.  They ignore NAMES.  run.sh sources this.

# An empty database with the means of timing.
create_database() {
	sql -c "CREATE DATABASE $1"
	PGDATABASE=$1 run_file measure
	PGDATABASE=$1 run_file scale/setup
}

# Run a section in a database of its own, so that its tables burden no other
# section, and bring its results back.
run_apart() {
	local table

	create_database scale
	PGDATABASE=scale run_file "scale/$1"
	for table in sample 'fact (fact, value)'; do
		sql -d scale -c "COPY $table TO STDOUT" | sql -c "COPY $table FROM STDIN"
	done
	sql -c 'DROP DATABASE scale'
}

section_tenants() {
	run_apart tenants
}

section_partitions() {
	run_apart partitions
}

section_growth() {
	create_database few
	run_apart growth
	sql -c 'DROP DATABASE few'
}

section_crowd() {
	run_apart crowd
}

section_expired() {
	run_apart expired
}

section_unknown() {
	run_apart unknown
}

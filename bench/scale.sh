# shellcheck shell=bash
#
# The sections that ask whether one table's work slows as the database around it
# grows or gets busy.  They ignore NAMES.  run.sh sources this.

run_scale() {
	run_file scale/setup
	run_file "scale/$1"
}

section_tenants() {
	apart run_scale tenants
}

section_partitions() {
	apart run_scale partitions
}

section_growth() {
	create_database few
	PGDATABASE=few run_file scale/setup
	apart run_scale growth
	sql -c 'DROP DATABASE few'
}

section_crowd() {
	apart run_scale crowd
}

section_expired() {
	apart run_scale expired
}

section_unknown() {
	apart run_scale unknown
}

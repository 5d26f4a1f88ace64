#!/usr/bin/env bash
#
# Fails if a file of src/ includes from a folder above its own, or if modules
# include each other in a circle.  A module is a C file and its header.  The core
# may include nothing of the server's, nor anything else from outside itself.

set -euo pipefail
cd "$(dirname "$0")/../src"

# From the bottom up, as in src/README.md.
layers=(core type shmem catalog key watch build policy username mirror admin citus)

declare -A height
for i in "${!layers[@]}"; do
	height[${layers[i]}]=$i
done

# Prints "module included-module" for each include of one of our headers.
includes() {
	local file header

	grep -oE '^#include "[a-z]+/[a-z_0-9]+\.h' -- */*.[ch] | sed 's/:#include "/ /' |
		while read -r file header; do
			if [[ -e $header ]]; then
				echo "${file%.*} ${header%.*}"
			fi
		done
}

status=0
while read -r module included; do
	if ((${height[${module%/*}]:?is not a listed folder} < ${height[${included%/*}]})); then
		echo "src/$module includes $included, which is above it" >&2
		status=1
	fi
done < <(includes)

if grep -n '^#include "' core/*.[ch] | grep -v '"core/' >&2; then
	echo "src/core includes the above from outside itself" >&2
	status=1
fi

includes | tsort >/dev/null || status=1
exit $status

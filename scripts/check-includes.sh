#!/usr/bin/env bash
#
# Fails if a file of src/ includes from a folder above its own.  The core may
# include nothing of the server's, nor anything else from outside itself.

set -euo pipefail
cd "$(dirname "$0")/../src"

# From the bottom up, as in src/README.md.
layers=(core type shmem catalog index watch namespace holds check build mirror citus)

declare -A height
for i in "${!layers[@]}"; do
	height[${layers[i]}]=$i
done

status=0
while IFS=: read -r file header; do
	header=${header#*\"}
	if [[ ! -e $header ]]; then
		[[ $file != core/* ]] && continue
	elif [[ $header != */* ]]; then
		[[ $file != core/* ]] && continue
	elif ((${height[${file%%/*}]:?is not a listed folder} >= ${height[${header%%/*}]})); then
		continue
	fi
	echo "src/$file includes $header, which is above it" >&2
	status=1
done < <(grep -oE '^#include "[^"]+' -- */*.[ch] core/client/*.[ch])
exit $status

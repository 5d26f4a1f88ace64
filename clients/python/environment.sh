# shellcheck shell=bash
#
# What test.sh and bench.sh share.  Source it after scripts/lib/common.sh.

client=$NC_ROOT/clients/python
tools=$NC_ROOT/build/conda/python
packages=(python=3.13 psycopg=3 psycopg-pool python-xxhash pip setuptools
	ruff=0.16 mypy=1.20 pytest gunicorn django=6.0 django-allauth=65 tblib)

# Install Python and its tools from conda-forge, unless these are there already.
install_tools() {
	[[ $(cat "$tools/packages" 2>/dev/null) != "${packages[*]}" ]] || return 0
	nc_have micromamba || nc_die "install micromamba, which fetches Python from conda-forge"
	nc_say "Installing Python from conda-forge"
	micromamba create -q -y -p "$tools" -c conda-forge "${packages[@]}" >&2 ||
		nc_die "could not install ${packages[*]}"
	echo "${packages[*]}" >"$tools/packages"
}

# Build the wheel, install it outside the checkout, and have Python find it there.
install_client() {
	mkdir "$NC_WORK/source"
	cp -r "$client"/{pyproject.toml,setup.py,README.md,src} "$NC_WORK/source"
	"$tools/bin/python" -m pip install -q --no-index --no-deps --no-build-isolation \
		--root-user-action=ignore --target "$NC_WORK/site" "$NC_WORK/source"
	export PYTHONPATH=$NC_WORK/site PYTHONDONTWRITEBYTECODE=1
}

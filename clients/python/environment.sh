# shellcheck shell=bash
#
# What test.sh and bench.sh share.  Source it after scripts/lib/common.sh.

client=$NC_ROOT/clients/python
tools=$NC_ROOT/build/conda/python
packages=(python=3.13 psycopg=3 psycopg-pool pip setuptools
	ruff=0.16 mypy=1.20 pytest gunicorn django=6.0 django-allauth=65 tblib
	djangorestframework=3.17 sqlalchemy=2.1 greenlet alembic=1.18 psycopg2 asyncpg pg8000)

# install_conda FOLDER PACKAGE...: install from conda-forge, unless these are there already.
install_conda() {
	[[ $(cat "$1/packages" 2>/dev/null) != "${*:2}" ]] || return 0
	nc_have micromamba || nc_die "install micromamba, which fetches Python from conda-forge"
	nc_say "Installing $2 from conda-forge"
	micromamba create -q -y -p "$1" -c conda-forge "${@:2}" >&2 ||
		nc_die "could not install ${*:2}"
	echo "${*:2}" >"$1/packages"
}

install_tools() {
	install_conda "$tools" "${packages[@]}"
}

# install_sdist PYTHON FOLDER: build the wheel from the sdist, and install it there.
install_sdist() {
	"$1" -m pip install -q --no-index --no-deps --no-build-isolation --no-cache-dir \
		--root-user-action=ignore --target "$2" "$NC_WORK"/namecheck-*.tar.gz
	compgen -G "$2/namecheck/_core.*.so" >/dev/null || nc_die "the C module did not compile"
}

# Make the sdist, install it outside the checkout, and have Python find it there.
install_client() {
	local copy=$NC_WORK/checkout/clients/python

	# setuptools writes beside the sources, so it gets a copy of them.
	mkdir -p "$copy"
	cp -r "$client"/{pyproject.toml,setup.py,README.md,src} "$copy"
	ln -s "$NC_ROOT"/{src,scripts} "$NC_WORK/checkout"
	(cd "$copy" && "$tools/bin/python" -c \
		'import sys, setuptools.build_meta as backend; backend.build_sdist(sys.argv[1])' \
		"$NC_WORK" >/dev/null)
	install_sdist "$tools/bin/python" "$NC_WORK/site"
	export PYTHONPATH=$NC_WORK/site PYTHONDONTWRITEBYTECODE=1
}

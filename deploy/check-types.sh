#!/bin/sh
# Runs mypy on the source. flows/ is installed as cohortml.flows, which mypy cannot work out from
# the checkout, so it is shown the installed layout.
set -eu
tree=.mypy_cache/installed
rm -rf $tree
mkdir -p $tree/cohortml
ln -s "$PWD"/cohortml/* "$PWD"/flows "$PWD"/sql $tree/cohortml/
root=$PWD
cd $tree
exec "$root"/.venv/bin/mypy --config-file "$root"/pyproject.toml --cache-dir "$root"/.mypy_cache -p cohortml

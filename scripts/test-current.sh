#!/usr/bin/env bash
# Installs a wheel with today's dependencies outside the checkout, and runs the demo and the
# end-to-end tests on it. PIP may name another installer, such as `uv pip`.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
"$(sh scripts/find-python.sh)" -m venv "$folder/venv"
export VIRTUAL_ENV=$folder/venv
bin=$VIRTUAL_ENV/bin
read -ra pip <<<"${PIP:-$bin/pip}"
"$bin/pip" wheel --quiet --no-deps --wheel-dir "$folder" .
"${pip[@]}" install --quiet --no-compile "$folder"/npr_spark-*.whl
cp -r benchmarks jobs pyproject.toml tests "$folder" # without the package, so the wheel's is tested

cd "$folder"
"$bin/npr-spark" demo
"${pip[@]}" install --quiet --no-compile psutil pytest pytest-xdist
"${pip[@]}" list --format freeze | grep -iE '^(deltalake|mlflow|numpy|pyarrow|pyspark|torch)=='
"$bin/pytest" --numprocesses 2 --dist loadfile --catalog \
    tests/spark/test_{api,image_pipeline,registered_models}.py

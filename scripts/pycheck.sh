#!/usr/bin/env bash
# Checks the Python example in docs/api.md with ruff and mypy.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
example=$scratch/wait.py

awk '/^```/ {inside = $0 == "```python"; next} inside' docs/api.md >"$example"
[ -s "$example" ] || { echo "docs/api.md has no Python example" >&2; exit 1; }
scripts/program.sh ruff check --quiet --no-cache "$example"
scripts/program.sh ruff format --quiet --no-cache --line-length 120 --diff "$example"
scripts/program.sh mypy --strict --no-error-summary --cache-dir "$scratch/cache" "$example"

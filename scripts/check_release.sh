#!/usr/bin/env bash
# Checks the committed project as a stranger gets it: the README's first command in a fresh clone, then a wheel and a git
# URL, each used outside the checkout and with no network. It needs Linux, curl, and the right to run `unshare --net`.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

git clone --quiet "$repository" "$work/clone"
cd "$work/clone"
bash -ec "$(grep -m1 '^python3.14 -m venv' README.md)"
test -s demo/report.html
export PATH="$work/clone/.venv/bin:$PATH"
mavm download
pip wheel --quiet --no-deps --wheel-dir "$work/wheel" .
rm -r src

use_it() {
  mavm demo --homes 60
  mavm train demo/ads.csv --out model
  mavm score model demo/new_ads.csv --out values.csv --explain
  mavm audit model demo/new_ads.csv --port 8765 &
  curl --fail --silent --retry 60 --retry-connrefused --retry-delay 1 --output queue.html http://127.0.0.1:8765/
  kill %1
  # The base install has no extras.
  if mavm score model demo/new_ads.csv --out values.csv --cluster local 2>refusal.txt; then exit 1; fi
  grep -F 'pip install ".[cluster]"' refusal.txt
}
export -f use_it

for source in "$work"/wheel/*.whl "git+file://$repository"; do
  pip install --quiet --force-reinstall --no-deps "$source"
  cd "$(mktemp -d -p "$work")"
  unshare --net --map-root-user bash -ec 'ip link set lo up; use_it'
  echo "ok: $source"
done

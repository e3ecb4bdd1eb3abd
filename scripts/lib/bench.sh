# shellcheck shell=bash
# Sourced by the commands in bench/.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

# run_benchmark "LIST..." ARGUMENT...: builds the command, installs scripts/packages/python-LIST.txt, and
# runs the Python file of the calling script's name.
run_benchmark() {
  local list
  pushd "$root" >/dev/null
  source scripts/lib/packages.sh
  scripts/build >&2
  install_packages python3-dev # torch.compile builds an extension
  for list in test $1; do install_python "python-$list.txt"; done
  popd >/dev/null
  exec "$venv/bin/python" "$0.py" "${@:2}"
}

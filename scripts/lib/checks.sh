# shellcheck shell=bash
# For a script whose arguments choose among its functions check_NAME.

# choose_checks "DEFAULT..." [NAME...]: sets `checks`. At an unknown name, it prints the script's usage and exits.
choose_checks() {
  checks=("${@:2}")
  ((${#checks[@]})) || read -ra checks <<<"$1"
  local check
  for check in "${checks[@]}"; do
    declare -F "check_$check" >/dev/null && continue
    sed -n '/^# Usage/,/^[^#]/s/^# //p' "scripts/${0##*/}" >&2
    exit 2
  done
}

run_checks() {
  local check
  for check in "${checks[@]}"; do "check_$check"; done
}

# shellcheck shell=bash
# Completes commands and flags from the program's own help, so it serves a custom model's program too:
#   complete -o default -F _resnet my_model
_resnet() {
  local words program=${1/#\~/$HOME}
  if ((COMP_CWORD == 1)); then
    words=$("$program" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')
  elif [[ $2 == -* ]]; then
    words=$("$program" "${COMP_WORDS[1]}" --help_all 2>/dev/null | sed -n 's/^  \(--[a-z0-9_]*\).*/\1/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$2")
}
complete -o default -F _resnet resnet

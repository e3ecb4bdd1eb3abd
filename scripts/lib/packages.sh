# shellcheck shell=bash
# Installs what the other scripts need. Sourced, from the repository's root.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/resnet
venv=$cache/venv

# install_packages NAME...: installs the Debian packages that are missing, and says which.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "No apt-get here. Make sure that your system's versions of these are installed: $*" >&2
    return
  fi
  local missing=() name sudo=()
  for name in "$@"; do
    dpkg-query -W -f '${Status}' "$name" 2>/dev/null | grep -q 'ok installed' || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  echo "Installing: ${missing[*]}" >&2
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
    "${missing[@]}" >&2
}

# listed FILE: the words of scripts/packages/FILE, without its comments.
listed() { sed 's/#.*//' "scripts/packages/$1" | xargs -n 1; }

# install_listed FILE: installs the Debian packages in scripts/packages/FILE.
install_listed() {
  local names
  mapfile -t names < <(listed "$1")
  install_packages "${names[@]}"
}

# install_python FILE: installs scripts/packages/FILE into the virtual environment of tests and benchmarks.
install_python() {
  local list=scripts/packages/$1
  cmp -s "$list" "$venv/$1" && return
  install_packages python3-venv
  [[ -x $venv/bin/pip ]] || PATH=/usr/bin:$PATH python3 -m venv "$venv"
  echo "Installing into $venv: $(listed "$1" | xargs)" >&2
  "$venv/bin/pip" install --quiet --no-compile -r "$list" >&2
  cp "$list" "$venv/$1"
}

# install_xla: puts PJRT's header and XLA's CPU plugin where src/backends/xla/CMakeLists.txt looks.
install_xla() {
  local list=scripts/packages/xla.txt staging
  cmp -s "$list" "$cache/xla/xla.txt" && return
  install_packages python3-venv
  echo "Installing into $cache/xla: $(listed xla.txt | sed -n 1p)" >&2
  staging=$cache/xla.partial
  rm -rf "$staging"
  PATH=/usr/bin:$PATH python3 -m venv "$staging/venv"
  "$staging/venv/bin/pip" install --quiet --no-compile --no-deps --require-hashes --only-binary :all: \
    --platform manylinux_2_27_x86_64 --target "$staging/xla" -r "$list" >&2
  # The plugin is published for x86-64 alone, but the header serves any processor.
  [[ $(uname -m) == x86_64 ]] || rm "$staging"/xla/xla_plugins/xla_cpu_pjrt/*.so
  cp "$list" "$staging/xla"
  rm -rf "$cache/xla"
  mv "$staging/xla" "$cache/xla"
  rm -rf "$staging"
}

# shellcheck shell=bash
# A minimal Debian in a folder. Sourced after packages.sh, as root.

# make_clean_tree FOLDER CODENAME: it gets its packages from where this machine does.
make_clean_tree() {
  install_packages debootstrap
  local mirror
  # shellcheck disable=SC2016 # apt expands it
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sed -n 1p)
  debootstrap --variant=minbase --include=ca-certificates "$2" "$1" ${mirror:+"$mirror"} >/dev/null
  cp /etc/hosts /etc/resolv.conf "$1/etc"
  cp /etc/ssl/certs/ca-certificates.crt "$1/etc/ssl/certs"
  [[ ! -d /usr/local/share/ca-certificates ]] || cp -r /usr/local/share/ca-certificates "$1/usr/local/share"
  apt-config dump | grep -E '^Acquire::https?::' >"$1/etc/apt/apt.conf.d/host" || true
  in_tree "$1" 'apt-get update -qq'
}

# in_tree FOLDER COMMAND: its mounts end with it.
in_tree() {
  # shellcheck disable=SC2016 # the inner shell expands them
  DEBIAN_FRONTEND=noninteractive HOME=/root PATH=/usr/sbin:/usr/bin unshare --mount bash -ec \
    'for part in dev proc sys; do mount --rbind "/$part" "$1/$part"; done; chroot "$1" bash -c "$2"' - "$1" "$2"
}

# install_in_tree FOLDER PACKAGE...
install_in_tree() { in_tree "$1" "apt-get install -qq -y --no-install-recommends ${*:2} >/dev/null"; }

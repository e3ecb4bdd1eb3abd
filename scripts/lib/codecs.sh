# shellcheck shell=bash
# Debian's libtiff links JBIG-KIT, and its libheif x265. Those are under the GPL, and we use neither, so the wheel
# takes the same two libraries built without them. Sourced after packages.sh.

# fetch_source FOLDER PACKAGE ARCHIVES: unpacks the newest source package of those archives as FOLDER/PACKAGE. It
# leaves apt's own lists alone.
fetch_source() {
  local folder=$1 package=$2 archives=$3
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$folder/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
    -o "APT::Sandbox::User=$(id -un)")
  rm -rf "$folder"
  mkdir -p "$folder/lists/partial"
  # shellcheck disable=SC2016 # apt expands them
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' "$archives" | sort -u >"$folder/sources.list"
  "${apt[@]}" update
  (cd "$folder" && "${apt[@]}" source --download-only "$package" && dpkg-source -x "$package"_*.dsc "$package")
}

# build_codec PREFIX PACKAGE OPTION...
build_codec() {
  local prefix=$1 package=$2 work=$1/work
  if ! fetch_source "$work" "$package" 'Origin: Debian'; then
    echo "Warning: this mirror lacks the newest source of $package, so the wheel may lack its last security fixes." >&2
    fetch_source "$work" "$package" 'Codename: bookworm'
  fi
  cmake -S "$work/$package" -B "$work/build-$package" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_CXX_FLAGS=-w "${@:3}"
  cmake --build "$work/build-$package" --parallel "$(nproc)"
  cmake --install "$work/build-$package" --strip >/dev/null
  echo "$package $(dpkg-parsechangelog -l "$work/$package/debian/changelog" -S Version)" >>"$prefix/versions.txt"
}

# build_codecs PREFIX: does nothing if PREFIX was built for the installed versions, by this script.
build_codecs() {
  local prefix=$1 stamp
  stamp=$(dpkg-query -W libtiff-dev libheif-dev && sha256sum <scripts/lib/codecs.sh)
  [[ -f $prefix/stamp && $(<"$prefix/stamp") == "$stamp" ]] && return
  rm -rf "$prefix"
  build_codec "$prefix" tiff -Djbig=OFF -Dcxx=OFF -Dtiff-{tools,tests,contrib,docs}=OFF
  build_codec "$prefix" libheif -DWITH_{X265,AOM_DECODER,AOM_ENCODER,SvtEnc,RAV1E,EXAMPLES,GDK_PIXBUF}=OFF \
    -DENABLE_PLUGIN_LOADING=OFF -DWITH_{LIBDE265,DAV1D}=ON -DWITH_{LIBDE265,DAV1D}_PLUGIN=OFF
  rm -rf "$prefix/work"
  echo "$stamp" >"$prefix/stamp"
}

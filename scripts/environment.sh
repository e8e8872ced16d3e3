# Finds or makes the conda-forge environment that environment.yml describes. Expects $root.

cache_dir=${XDG_CACHE_HOME:-$HOME/.cache}/weft

# Puts the environment's tools first on PATH, making it first if need be.
activate_environment() {
  local prefix
  if [[ -n ${WEFT_ENV:-} ]]; then
    [[ -x $WEFT_ENV/bin/g++ && -x $WEFT_ENV/bin/cmake ]] ||
      fail "WEFT_ENV='$WEFT_ENV' has no bin/g++ and bin/cmake; name an environment made from environment.yml, or unset it"
    prefix=$(readlink -f "$WEFT_ENV")
  else
    prefix=$cache_dir/env-$(sha256sum <"$root/environment.yml" | cut -c1-16)
    [[ -f $prefix/.complete ]] || make_environment "$prefix"
  fi
  export CONDA_PREFIX=$prefix PATH=$prefix/bin:$PATH CXX=$prefix/bin/g++
  # What these say was meant for another toolchain.
  unset CXXFLAGS CPPFLAGS LDFLAGS PYTHONHOME PYTHONPATH
}

# An environment records its own path, so it cannot be made aside and renamed into place. Instead a
# marker is written last, and whatever lacks the marker is thrown away.
make_environment() (
  local prefix=$1
  [[ $prefix != *[[:space:]]* ]] ||
    fail "conda's compilers cannot live in '$cache_dir'; set XDG_CACHE_HOME to a folder with no spaces in its path"
  mkdir -p "$cache_dir"
  exec 9>"$prefix.lock"
  wait_for_lock 9 "make the environment"
  [[ ! -f $prefix/.complete ]] || return 0

  rm -rf "$prefix"
  install_packages "$prefix" </dev/null >&2 || fail "could not make the environment; run again to retry"
  touch "$prefix/.complete"
)

install_packages() {
  local prefix=$1 manager packages
  manager=$(type -P micromamba mamba conda | head -n 1)
  [[ -n $manager ]] || install_rattler ||
    fail "install micromamba, mamba or conda, or else Python 3.10 or newer with its venv module and access to PyPI"

  echo "Making the build environment in $prefix (once; about 3 GB)"
  # Given as arguments, because the managers differ in which channels they add to an environment file's.
  mapfile -t packages < <(sed -En '/^dependencies:/,$ s/^ *- *([^ #]+).*/\1/p' "$root/environment.yml")
  if [[ -n $manager ]]; then
    "$manager" create --yes --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
  else
    "$cache_dir/rattler/bin/python" "$root/scripts/install_with_rattler.py" "$prefix" "${packages[@]}"
  fi
}

install_rattler() {
  python3 -m venv --clear "$cache_dir/rattler" &&
    "$cache_dir/rattler/bin/python" -m pip install --only-binary :all: py-rattler==0.26.0
} >"$cache_dir/rattler.log" 2>&1

# Takes the lock on file descriptor $1. The kernel releases it when its holder ends, however that happens.
wait_for_lock() {
  flock --nonblock "$1" && return
  echo "Waiting for another run to $2" >&2
  flock "$1"
}

# Configures and builds a CMake preset. Expects $root and environment.sh.
# These functions run in subshells, so the program that follows sees the caller's folder and variables.

use_preset() {
  preset=$1
  build_dir=$root/build/$1
}
use_preset release

# Brings the CMake targets $@ up to date, or with none, those of the preset.
build() (
  activate_environment
  mkdir -p "$build_dir"
  exec 9>"$build_dir/run.lock"
  wait_for_lock 9 "finish building"
  cd "$root"
  configure_if_stale
  cmake --build --preset "$preset" ${1:+--target} "$@"
) >&2

# Brings compile_commands.json up to date, and compiles nothing.
configure() { build build.ninja; }

# Ninja notices changed CMake files, but not a new environment, a moved checkout or an edited preset.
configure_if_stale() {
  local stamp=$build_dir/configured_for inputs
  inputs="$CONDA_PREFIX $root $(sha256sum <CMakePresets.json)"
  if [[ -f $build_dir/build.ninja && -f $stamp && $(<"$stamp") == "$inputs" ]]; then return; fi
  rm -f "$stamp"
  cmake --preset "$preset" --fresh
  echo "$inputs" >"$stamp"
}

# Files of the same name in different folders get a program each.
user_program_path() {
  echo "$build_dir/exec/$(readlink -f -- "$1" | sha256sum | cut -c1-16)/$(basename -- "${1%.*}")"
}

# Compiles the source file $1 and links it against the libraries as $2.
build_user_program() (
  local source=$1 program=$2
  activate_environment
  mkdir -p "$(dirname "$program")"
  exec 9>"$program.lock"
  wait_for_lock 9 "finish building"
  ccache g++ -std=c++20 -O2 -Wall -I "$build_dir/include" -x c++ -c "$source" -o "$program.o"
  g++ -fuse-ld=mold -pthread "$program.o" -o "$program" "@$build_dir/link_flags"
) >&2

#!/usr/bin/env bash
# Runs the case named $1 against a copy of ./run, with stand-ins for the package manager and the tools.
set -euo pipefail

project=$(readlink -f "$(dirname "$0")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

checkout="$scratch/my checkout"
mkdir -p "$checkout/examples" "$scratch/bin" "$scratch/elsewhere"
cp -r "$project"/{run,scripts,environment.yml,CMakePresets.json} "$checkout"
touch "$checkout/examples/demo.cpp"
for tool in bash basename cat chmod cp cut dirname flock head mkdir nproc readlink rm sed sha256sum sleep touch; do
  ln -s "$(type -P $tool)" "$scratch/bin"
done

write_script() {
  { echo '#!/usr/bin/env bash' && cat; } >"$1"
  chmod +x "$1"
}

write_script "$scratch/demo" <<'EOF'
printf '%s|' "${PWD##*/}" "$@"
exit 7
EOF

write_script "$scratch/cmake" <<EOF
echo "cmake chatter \$*"
mkdir -p build/release/examples
[[ -e build/release/examples/weft-demo ]] || cp "$scratch/demo" build/release/examples/weft-demo
EOF

write_script "$scratch/ctest" <<'EOF'
if [[ $1 == --list-presets ]]; then printf '  "%s" - about it\n' release asan; else echo "$*"; fi
EOF

# Like the real ones, it refuses a folder that is there already.
provide_package_manager() {
  write_script "$scratch/bin/micromamba" <<EOF
set -e
echo "created" >>"$scratch/creations"
mkdir "\$4" "\$4/bin"
sleep 0.2
[[ ! -e "$scratch/network_is_down" ]]
cp "$scratch/cmake" "$scratch/ctest" "\$4/bin"
EOF
}

# Prints the standard output and then the exit status; standard error goes to $scratch/errors.
run() {
  cd "$scratch/elsewhere"
  env -i PATH="$scratch/bin" HOME="$scratch" WEFT_ENV="${given_environment:-}" "$checkout/run" "$@" \
    2>"$scratch/errors" || echo "status $?"
}

expect() {
  # shellcheck disable=SC2053  # the second argument is a pattern
  [[ $1 == $2 ]] && return
  echo "expected: $2"
  echo "actual:   $1"
  exit 1
}

expect_one_error_line() {
  expect "$(wc -l <"$scratch/errors")" 1
  expect "$(<"$scratch/errors")" "$1"
}

AnExampleGetsTheCallersFolderArgumentsAndOutput() {
  provide_package_manager
  expect "$(run demo --text 'a b.txt')" "elsewhere|--text|a b.txt|status 7"
  expect "$(<"$scratch/errors")" "*cmake chatter*"
}

SeveralRanksGoThroughTheLauncherAndOneDoesNot() {
  provide_package_manager
  write_script "$checkout/scripts/launch_ranks.sh" <<<'printf "%s ranks|" "$1" && shift && exec "$@"'
  expect "$(run -n 3 demo 'a b')" "3 ranks|elsewhere|a b|status 7"
  expect "$(run -n 1 demo)" "elsewhere|status 7"
}

ABadNumberOfRanksIsRefused() {
  for count in 0 -1 two ""; do
    expect "$(run -n "$count" demo)" "status 2"
    expect_one_error_line "*-n needs a number of ranks*"
  done
  expect "$(run -n 2 test)" "status 2"
  expect_one_error_line "*-n is for an example*'test'*"
}

TestsBuildAndRunUnderTheChosenPreset() {
  provide_package_manager
  expect "$(run test -R Some --preset asan)" "--preset asan * -R Some"
  expect "$(<"$scratch/errors")" "*--preset asan --fresh*--build --preset asan"
  expect "$(run test)" "--preset release *"
  for name in asna ""; do
    expect "$(run test --preset $name)" "status 2"
    expect_one_error_line "*no test preset '$name'*release asan"
  done
}

AnUnknownCommandListsTheKnownOnes() {
  expect "$(run dmeo)" "status 2"
  expect_one_error_line "*'dmeo'*test*demo*"
}

WithNothingToInstallFromOneLineSaysWhatToGet() {
  expect "$(run demo)" "status 2"
  expect_one_error_line "*install micromamba, mamba or conda*Python*"
}

AGivenEnvironmentMustHoldTheTools() {
  expect "$(given_environment=$scratch/elsewhere run demo)" "status 2"
  expect_one_error_line "*WEFT_ENV*elsewhere*"
}

AHalfMadeEnvironmentIsMadeAgain() {
  provide_package_manager
  touch "$scratch/network_is_down"
  expect "$(run demo)" "status 2"
  rm "$scratch/network_is_down"
  expect "$(run demo)" "elsewhere|status 7"
}

ConcurrentRunsMakeOneEnvironment() {
  provide_package_manager
  for i in 1 2 3; do run demo >"$scratch/output$i" & done
  wait
  for i in 1 2 3; do expect "$(<"$scratch/output$i")" "elsewhere|status 7"; done
  expect "$(wc -l <"$scratch/creations")" 1
}

AnEditedDescriptionMakesANewEnvironment() {
  provide_package_manager
  expect "$(run demo)" "elsewhere|status 7"
  echo "  - zlib" >>"$checkout/environment.yml"
  expect "$(run demo)" "elsewhere|status 7"
  expect "$(wc -l <"$scratch/creations")" 2
}

"$1"

#!/usr/bin/env bash
# Usage: launch_ranks.sh [--offline] N PROGRAM [arguments]
# Runs N ranks of a program on this host, over shared memory, under the mpirun on PATH or in MPIRUN.
set -euo pipefail

if [[ $1 == --offline ]]; then
  shift
  # mpirun listens on every interface, and refuses to be kept to loopback if there is another. Where the
  # system allows it, the job gets a network of its own that has nothing else.
  if unshare --net ip link set lo up 2>/dev/null; then
    exec unshare --net bash -c 'ip link set lo up && exec "$@"' - "${BASH_SOURCE[0]}" "$@"
  fi
fi

ranks=$1
shift

# Containers often have no user but root.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
options=(-n "$ranks" --oversubscribe --bind-to none --mca pml ob1 --mca btl self,sm)

# mpirun takes an argument ":" as the start of another program. So each gets a prefix, which the rank removes.
# shellcheck disable=SC2016 # expanded by the rank's shell
program=(bash -c 'exec "${@#+}"' launch_ranks.sh "${@/#/+}")

# Interrupted, mpirun kills its ranks within a second. So it runs in a session of its own, away from the
# terminal's signals, and these are passed straight to the ranks, which may want to save their work. If this
# script is killed, so is the job.
(
  trap - INT # which a command in the background would ignore
  exec setsid setpriv --pdeathsig TERM "${MPIRUN:-mpirun}" "${options[@]}" "${program[@]}"
) <&0 &
launcher=$!

pass_on() {
  local children
  children=$(cat /proc/"$launcher"/task/*/children 2>/dev/null) || true
  # shellcheck disable=SC2086 # one word per process
  kill -s "$1" ${children:-$launcher} 2>/dev/null || true
}
trap 'pass_on INT' INT
trap 'pass_on TERM' TERM

# A signal ends a wait early.
while kill -0 "$launcher" 2>/dev/null; do wait "$launcher" || true; done
wait "$launcher"

# Ends the script with one line on standard error.
fail() {
  echo "run: $*" >&2
  exit 2
}

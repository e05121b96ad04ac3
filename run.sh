#!/usr/bin/env bash
# Installs what is missing, builds into build/, and runs `nnhal` with the given arguments.
# With none, it classifies the bundled picture.
set -euo pipefail
root=$(dirname "$(realpath "${BASH_SOURCE[0]}")")

# In a subshell, so that paths among the arguments stay relative to the caller's folder.
(
  cd "$root"
  source .ci/setup.sh
  install_packages "${build_packages[@]}"
  [[ -f build/build.ninja ]] || configure build -DNNHAL_UNIT_TESTS=OFF
  build build programs
) >&2

if (($# == 0)); then
  sample=$root/client/sample
  set -- run "$sample/digits.tflite" "$sample/digit.png" --labels "$sample/labels.txt"
fi
exec "$root/build/bin/nnhal" "$@"

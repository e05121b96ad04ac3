#!/bin/sh
# Lies in the folder that pack.sh makes. It runs a sample of the conformance suite on the vulkan
# device, and then bench/compare_on_gpu.py, which gets the arguments and needs NumPy.
#
# The sample is one test in NNHAL_SAMPLE, by default 16. With 1 it is the whole suite, and 0 skips it.
root=$(dirname "$(realpath "$0")")
export LD_LIBRARY_PATH="$root/loader${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
sample=${NNHAL_SAMPLE:-16}

has_validation_layer() (
  IFS=:
  for folder in ${VK_LAYER_PATH:-/usr/share/vulkan/explicit_layer.d:/etc/vulkan/explicit_layer.d}; do
    [ -e "$folder/VkLayer_khronos_validation.json" ] && return
  done
  false
)

check_conformance() (
  if has_validation_layer; then
    export NNHAL_VULKAN_VALIDATE=1
    printf '## Conformance, under the validation layer\n\n```\n'
  else
    printf '## Conformance, with no validation layer on this machine\n\n```\n'
  fi
  # The suite then starts a daemon of its own, and leaves the user's tuning table alone.
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  unset NNHAL_TARGET
  XDG_RUNTIME_DIR=$work XDG_STATE_HOME=$work GTEST_TOTAL_SHARDS=$sample GTEST_SHARD_INDEX=0 \
    "$root/bin/nnhal-vts" --device vulkan@private --min-passed 0.5 --mutants 0 --matrix 0.2 \
    >"$work/report" 2>&1
  status=$?
  # Leaves out what was declined, and the row of each operation.
  grep -Ev ': Skipped$|^unsupported: |^[A-Z0-9_]+ +\|' "$work/report"
  printf '```\n\n'
  return $status
)

failed=0
[ "$sample" = 0 ] || check_conformance || failed=1
python3 -u "$root/bench/compare_on_gpu.py" "$root" "$@" || failed=1
exit $failed

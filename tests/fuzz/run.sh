#!/usr/bin/env bash
# Builds the fuzzer with Clang and the sanitizers in build-fuzz/, and runs each target for a while.
#
#   run.sh [SECONDS [TARGET...]]   By default, every target for 600 s.
#
# The corpus, each target's log and any finding stay in build-fuzz/. To repeat a finding:
#
#   NNHAL_FUZZ_TARGET=model build-fuzz/tests/fuzzer build-fuzz/findings/model-crash-...
set -euo pipefail
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../.."
source .ci/setup.sh
seconds=${1:-600}
targets=("${@:2}")
((${#targets[@]} > 0)) || targets=(model tflite onnx metadata request ring cache handover npy)

install_packages "${build_packages[@]}" "${test_packages[@]}" "${clang_packages[@]}"
configure build-fuzz "${with_clang[@]}" -DNNHAL_SANITIZE=address,undefined,fuzzer-no-link
build build-fuzz fuzzer
mkdir -p build-fuzz/{corpus,findings,logs}

# The importer's tests write a model for each operator, and need test.sh to have run.
if [[ ${targets[*]} == *tflite* && ! -d build-fuzz/corpus/tflite && -x build/venv/bin/pytest ]]; then
  build/venv/bin/pytest tests/end_to_end/importer/test_import{,_composites}.py --quiet \
    --numprocesses "$(nproc)" --basetemp build-fuzz/written >build-fuzz/logs/seeds.log
  mkdir build-fuzz/corpus/tflite
  find build-fuzz/written -name '*.tflite' -size -64k -print0 | while read -rd '' model; do
    cp "$model" "build-fuzz/corpus/tflite/$(sha1sum <"$model" | cut -c1-40)"
  done
  rm -r build-fuzz/written
fi

if [[ ${targets[*]} == *onnx* && ! -d build-fuzz/corpus/onnx && -x build/venv/bin/python ]]; then
  PYTHONPATH=tests/end_to_end build/venv/bin/python -B -m onnx_cases build-fuzz/corpus/onnx
fi

fuzz() {
  local corpus=build-fuzz/corpus/$2 log=build-fuzz/logs/$2.log status=0
  mkdir -p "$corpus"
  NNHAL_FUZZ_TARGET=$2 NNHAL_FUZZ_SEEDS=$corpus build-fuzz/tests/fuzzer "$corpus" -max_total_time="$1" \
    -max_len=65536 -timeout=30 -rss_limit_mb=4096 -artifact_prefix="build-fuzz/findings/$2-" \
    >"$log" 2>&1 || status=1
  echo "$2: $(grep -E '^#[0-9]+\s+DONE|^(SUMMARY|finding):' "$log" | head -n 1)"
  return $status
}
export -f fuzz
printf '%s\n' "${targets[@]}" | xargs -P "$(nproc)" -n 1 bash -c 'fuzz "$@"' - "$seconds"

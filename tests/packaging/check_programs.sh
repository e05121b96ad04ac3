#!/usr/bin/env bash
# Builds the wheels of nnhal and onnxruntime-ep-nnhal from the checkout's last commit, and runs two
# real programs with them where the checkout cannot be seen: RapidOCR and Piper, on one daemon.
#
# If WHEEL_FOLDER is set, the wheels are left there.
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
checkout=$(realpath "$here/../..")
build=$(realpath "${NNHAL_BUILD:-$checkout/build}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH NNHAL_DAEMON LD_LIBRARY_PATH

python3 -m venv venv
pip() { venv/bin/pip --quiet --disable-pip-version-check "$@"; }
# With the compiler, flags and layout of the checkout's own build, ccache has the objects already.
export CXX=${CXX:-c++}
werror=$(sed -n 's/^NNHAL_WERROR:BOOL=//p' "$build/CMakeCache.txt" 2>/dev/null || true)

# Each from a clone of its own, as when pip is given git URLs.
for folder in . client/integrations/onnxruntime/python; do
  source=$(mktemp -d -p "$work")
  git clone --quiet "$checkout" "$source"
  pip wheel --no-deps --wheel-dir wheels --config-settings "build-dir=$source/build" \
    --config-settings "cmake.define.NNHAL_WERROR=${werror:-OFF}" "$source/$folder"
  rm -rf "$source"
done
[[ -z ${WHEEL_FOLDER:-} ]] || cp wheels/*.whl "$WHEEL_FOLDER"
pip install --no-compile wheels/*.whl onnxruntime huggingface_hub piper-tts==1.8.0 rapidocr==3.10.0

cp "$here/real_programs.py" "$checkout/docs/onnxruntime.md" .
# shellcheck disable=SC2016
unshare --map-root-user --mount sh -ec '
  for folder in "$1" "$2"; do mount -t tmpfs hidden "$folder"; done
  exec venv/bin/python real_programs.py onnxruntime.md' - "$build" "$checkout"

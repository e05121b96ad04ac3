#!/usr/bin/env bash
# Runs the Python package and the delegate beside TensorFlow, and under NumPy 1. Both take downloads
# that are too big for CI. Run test.sh first, or name a folder with the package in NNHAL_PACKAGE.
#
# check_neighbours.sh [PYTHON]   PYTHON has TensorFlow, ai-edge-litert and Pillow. By default they
#                                are installed into a temporary environment.
set -euo pipefail
tests=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export XDG_RUNTIME_DIR=$work XDG_CACHE_HOME=$work XDG_STATE_HOME=$work TF_CPP_MIN_LOG_LEVEL=2
unset NNHAL_TARGET NNHAL_DAEMON

# environment NAME PIP_ARGUMENT...
environment() {
  python3 -m venv "$work/$1"
  "$work/$1/bin/pip" install --quiet --disable-pip-version-check --no-compile "${@:2}"
}

echo "== Beside TensorFlow"
python=${1:-$work/tensorflow/bin/python}
(($# > 0)) || environment tensorflow tensorflow-cpu ai-edge-litert pillow
for order in "tensorflow nnhal tensorflow_delegate grpc" "nnhal tensorflow grpc tensorflow_delegate" \
  "tensorflow delegate nnhal" "delegate tensorflow nnhal"; do
  read -ra libraries <<<"$order"
  "$python" "$tests/end_to_end/neighbours.py" "${libraries[@]}"
done

echo "== Under NumPy 1"
environment numpy1 'numpy<2' ai-edge-litert grpcio pillow pytest
"$work/numpy1/bin/python" -c 'import numpy; print("NumPy", numpy.__version__)'
"$work/numpy1/bin/pytest" "$tests"/end_to_end/{python/test_python,python/test_python_neighbours,integrations/test_delegate}.py

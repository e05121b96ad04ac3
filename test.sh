#!/usr/bin/env bash
# Installs what is missing, builds into build/, and runs every test.
#
# NNHAL_TEST_DATA names a folder of outside models and vectors. Without it, the tests that need them
# are skipped. NNHAL_WERROR=ON makes compiler warnings errors.
set -euo pipefail
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.ci/setup.sh"
enter_checkout

build_everything build -DNNHAL_WERROR="${NNHAL_WERROR:-OFF}"
run_tests build python 900

#!/usr/bin/env bash
# Runs a command on the Vulkan driver, loader and validation layer of .ci/vulkan-driver.txt.
#
#   on_test_driver.sh PREFIX COMMAND...   ./test.sh installs them in build/vulkan-driver.
set -euo pipefail
prefix=$(realpath --canonicalize-existing "$1")
export VK_DRIVER_FILES=$prefix/share/vulkan/icd.d VK_LAYER_PATH=$prefix/share/vulkan/explicit_layer.d
export LD_LIBRARY_PATH=$prefix/preferred NNHAL_REQUIRE_MATRICES=1
exec "${@:2}"

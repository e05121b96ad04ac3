#!/usr/bin/env bash
# Packs the programs with their libraries and the Vulkan loader, for a machine that has a GPU and
# no packages. That machine needs only its GPU's driver, and a glibc and libstdc++ as new as these.
#
#   pack.sh [--unit-tests] FILE.tar.gz     From the finished build in NNHAL_BUILD, or else build/.
#
# Unpacked there, nnhal/check_gpu.sh runs a sample of the conformance suite and the benchmark.
# --unit-tests adds nnhal/bin/vulkan_test.
set -euo pipefail
programs=(bin/nnhal bin/nnhald bin/nnhal-vts)
if [[ ${1-} == --unit-tests ]]; then
  programs+=(tests/vulkan_test)
  shift
fi
[[ $# == 1 && $1 != -* ]] || {
  echo "usage: $0 [--unit-tests] FILE.tar.gz" >&2
  exit 2
}
checkout=$(realpath "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../..")
build=$(realpath "${NNHAL_BUILD:-$checkout/build}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
pack=$work/nnhal
mkdir -p "$pack"/{bin,libexec,lib,loader,bench/gpu}

cp "${programs[@]/#/$build/}" "$pack/libexec"
cp --dereference "$build/lib/libneuralnetworks.so" "$pack/lib"
ldd "${programs[@]/#/$build/}" "$build/lib/libneuralnetworks.so" |
  sed -En 's/.* => (.+) \(0x.*/\1/p' | grep -Ev '/lib(c|m|stdc\+\+|gcc_s)\.so' | sort -u |
  while read -r library; do cp --dereference "$library" "$pack/lib"; done
cp --dereference "$(c++ -print-file-name=libvulkan.so.1)" "$pack/loader"
strip --strip-unneeded "$pack"/libexec/* "$pack"/lib/libn*
cp "$checkout"/tests/bench/*.py "$pack/bench"
cp "$checkout"/tests/bench/gpu/*.py "$pack/bench/gpu"
cp "$checkout/tests/packaging/check_gpu.sh" "$pack"

# The libraries are named for these programs alone, so that Python keeps its own.
for program in "${programs[@]##*/}"; do
  install -m 755 /dev/stdin "$pack/bin/$program" <<'WRAPPER'
#!/bin/sh
root=$(dirname "$(dirname "$(realpath "$0")")")
export LD_LIBRARY_PATH="$root/lib:$root/loader${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$root/libexec/${0##*/}" "$@"
WRAPPER
done

tar -C "$work" -czf "$1" nnhal
matrices="without cooperative matrices, which need NNHAL_VULKAN_SDK"
! grep -q SPV_KHR_cooperative_matrix "$pack/libexec/nnhald" || matrices="with cooperative matrices"
echo "$1: $(($(stat -c %s "$1") / 1000000)) MB, $matrices"

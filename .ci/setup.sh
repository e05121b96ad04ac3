# What the scripts that build and test share. Its functions expect to run in the project's root.

build_packages=(
  ccache cmake flatbuffers-compiler g++ glslc libabsl-dev libc-ares-dev libcli11-dev libexif-dev
  libfarmhash-dev libflatbuffers-dev libgmock-dev libgrpc++-dev libgrpc-dev libgtest-dev libhwy-dev
  libjpeg-dev libprotobuf-dev libre2-dev libseccomp-dev libspdlog-dev libspng-dev libssl-dev libstb-dev
  libvulkan-dev libwebp-dev libyuv-dev libzimg-dev ninja-build nlohmann-json3-dev pkg-config
  prometheus-cpp-dev protobuf-compiler protobuf-compiler-grpc zlib1g-dev
)
test_packages=(
  dpkg-dev file git graphviz libbenchmark-dev mesa-vulkan-drivers openssl python3-dev python3-venv
  vulkan-validationlayers
)
# For the fuzzers and tests/sanitize.sh.
clang_packages=(clang-22 libclang-rt-22-dev llvm-22)
with_clang=(-DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_CXX_SCAN_FOR_MODULES=OFF)

# Goes to the project's root. NNHAL_TEST_DATA may be relative to the caller's folder.
enter_checkout() {
  if [[ -n ${NNHAL_TEST_DATA:-} ]]; then
    NNHAL_TEST_DATA=$(realpath --canonicalize-existing "$NNHAL_TEST_DATA")
    export NNHAL_TEST_DATA
  fi
  cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."
}

step() { echo "== $1 (at $((SECONDS / 60)) min $((SECONDS % 60)) s)"; }

# Installs those of the given packages that are missing. Nothing else here asks for sudo.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so the counterparts of these must be installed: $*" >&2
    return
  fi
  local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo. Run this as root first: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo "${as_root[@]}")
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Makes build/venv hold what the given requirement files list, and puts it first on the PATH.
use_python_packages() {
  local file
  [[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
  for file in "$@"; do
    local stamp=build/venv/${file//\//-}
    cmp -s "$file" "$stamp" && continue
    build/venv/bin/pip install --quiet --disable-pip-version-check --requirement "$file"
    cp "$file" "$stamp"
  done
  PATH=$PWD/build/venv/bin:$PATH
}

# use_conda_packages NAME [--alone]
# Makes build/NAME hold what .ci/NAME.txt lists. It needs the Python packages of the tests.
use_conda_packages() {
  local prefix=$PWD/build/$1 wanted
  wanted=$(echo "$prefix" | cat - ".ci/$1.txt") # The files have their own paths written into them.
  [[ ! -f $prefix/installed || $(<"$prefix/installed") != "$wanted" ]] || return 0
  echo "Installing .ci/$1.txt from conda-forge" >&2
  rm -rf "$prefix"
  python .ci/conda_install.py ".ci/$1.txt" "$prefix" "${@:2}"
  echo "$wanted" >"$prefix/installed"
}

# Installs what cooperative matrices need and Debian 12 lacks.
use_newer_vulkan() {
  use_conda_packages vulkan-sdk
  use_conda_packages vulkan-driver
  # Only these may take the place of the system's libraries, in on_test_driver.sh.
  mkdir -p build/vulkan-driver/preferred
  ln -sf ../lib/lib{vulkan.so.1,VkLayer_khronos_validation.so,stdc++.so.6,gcc_s.so.1} \
    build/vulkan-driver/preferred
}

# configure FOLDER [CMAKE OPTION]...
# It uses the newer Vulkan SDK and ONNX Runtime's headers if those have been installed.
configure() {
  local found=()
  [[ ! -f build/vulkan-sdk/installed ]] || found+=(-DNNHAL_VULKAN_SDK:PATH="$PWD/build/vulkan-sdk")
  [[ ! -f build/onnxruntime/installed ]] || found+=(-DNNHAL_ONNXRUNTIME:PATH="$PWD/build/onnxruntime")
  cmake -S . -B "$1" -G Ninja --log-level=WARNING "${found[@]}" "${@:2}"
}

# build FOLDER [TARGET]...
# Ninja's own default of two more jobs than cores only costs memory here.
build() {
  ninja -C "$1" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "${@:2}"
}

# build_everything FOLDER [CMAKE OPTION]...
# The product, the Python package and the tests, after installing what they need.
build_everything() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  use_python_packages tests/requirements.txt
  use_newer_vulkan
  use_conda_packages onnxruntime --alone
  configure "$1" -DNNHAL_UNIT_TESTS=ON -DNNHAL_PYTHON="$PWD/build/venv/bin/python" \
    -DNNHAL_VULKAN_TEST_DRIVER="$PWD/build/vulkan-driver" "${@:2}"
  build "$1"
}

# run_tests FOLDER PYTHON SECONDS
# Runs every suite, even after one has failed. SECONDS is the limit for each of CTest's programs.
run_tests() {
  local status=0
  local -x NNHAL_BUILD
  NNHAL_BUILD=$(realpath "$1")
  ctest --test-dir "$1" --output-on-failure --no-tests=error --timeout "$3" -j "$(nproc)" || status=1
  "$2" -m pytest tests/end_to_end --numprocesses "$(nproc)" --dist worksteal || status=1
  # In one process, since each would install the build and compile the programs anew.
  "$2" -m pytest tests/compatibility || status=1
  return $status
}

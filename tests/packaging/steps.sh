# What check.sh does as a user would. It runs in a folder that holds consumer/ and sample/.

fail() {
  echo "$*" >&2
  exit 1
}

skip() { echo "$*" >>skipped; }

quietly() {
  local output
  output=$("$@" 2>&1) || fail "$output"$'\n'"Failed: $*"
}

# expect WORDS COMMAND...
expect() {
  local output
  output=$("${@:2}") || fail "Failed: ${*:2}"
  [[ $output == *"$1"* ]] || fail "Expected \"$1\" from ${*:2}, got: $output"
}

# run_the_sample FOLDER NNHAL...
run_the_sample() {
  expect "seven (7)" "${@:2}" run "$1/digits.tflite" "$1/digit.png" --labels "$1/labels.txt" --top 1
}

classify_with() { expect 7 "$1" sample/digits.tflite sample/digit.png; }

# build_consumer FOLDER [CMAKE OPTION]...
build_consumer() {
  quietly cmake -S consumer -B "$1" -G Ninja "${@:2}"
  quietly cmake --build "$1"
  classify_with "$1/classify"
}

use_prefix() {
  local prefix=$1 header libraries plugin
  run_the_sample "$prefix/share/nnhal/sample" "$prefix/bin/nnhal"
  [[ $(ls "$prefix/include") == nnhal ]] || fail "Headers lie outside include/nnhal."
  for plugin in libnnhal_delegate.so libonnxruntime_providers_nnhal.so; do
    libraries=$(ldd -r "$(find "$prefix" -name $plugin)")
    [[ $libraries == *"libnnhal.so.0 => $prefix/"* && $libraries != *undefined* ]] ||
      fail "$plugin does not load: $libraries"
  done
  build_consumer by-find-package -DCMAKE_PREFIX_PATH="$prefix"
  quietly by-find-package/c_program

  PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name nnhal.pc)")
  export PKG_CONFIG_PATH
  local search_path=-Wl,-rpath,${PKG_CONFIG_PATH%/*} flags
  # With every header, and beside a folder of the program's own that has the name of one of ours.
  mkdir -p own/hal
  echo '#error "not a header of nnhal"' | tee own/hal/{device,status}.h >/dev/null
  for header in $(cd "$prefix/include" && find nnhal -name '*.h'); do
    [[ $header == */nnapi/* ]] || echo "#include <$header>"
  done >all.h
  read -ra flags < <(pkg-config --cflags --libs nnhal)
  quietly c++ -std=c++20 -Iown -include all.h consumer/classify.cc "${flags[@]}" -lstb "$search_path" \
    -o by-pkg-config
  classify_with ./by-pkg-config
  read -ra flags < <(pkg-config --cflags --libs neuralnetworks)
  quietly cc consumer/c_program.c "${flags[@]}" "$search_path" -o c-by-pkg-config
  quietly ./c-by-pkg-config

  # Debian's own layout has the libraries one folder deeper.
  mkdir "$prefix/lib/multiarch"
  mv "$prefix"/lib/libnnhal.so* "$prefix/lib/multiarch"
  LD_LIBRARY_PATH=$prefix/lib/multiarch classify_with ./by-pkg-config
}

# use_repository URL WERROR
use_repository() {
  # Compiled with a normal build's flags, layout and working folder, its objects are in ccache.
  cat >as-usual.cmake <<'END'
find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM)
  set(CMAKE_CXX_COMPILER_LAUNCHER env --chdir=${PROJECT_BINARY_DIR} CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE_PROGRAM})
endif()
END
  # Cloning empties the source folder, so the build folder in it is made again.
  build_consumer by-fetch-content -DNNHAL_URL="$1" -DNNHAL_WERROR="$2" -DCMAKE_BUILD_TYPE=Release \
    -DNNHAL_FETCH_OPTIONS="SOURCE_DIR;$PWD/fetched;BINARY_DIR;$PWD/fetched/build;PATCH_COMMAND;mkdir;-p;build" \
    -DCMAKE_PROJECT_nnhal_INCLUDE="$PWD/as-usual.cmake" -DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON
  [[ $(ls fetched/build/bin) == nnhald ]] || fail "More was built than the program needs."
}

# What a package changes goes to memory, and is gone with this mount namespace.
cover_system_folders() {
  local folder
  mkdir layers
  mount -t tmpfs layers layers
  for folder in /etc /usr /var /lib; do
    [[ ! -L $folder ]] || continue
    mkdir -p "layers$folder"/{upper,work}
    mount -t overlay -o "lowerdir=$folder,upperdir=$PWD/layers$folder/upper,workdir=$PWD/layers$folder/work" \
      overlay "$folder"
  done
}

# This system has more than a user's will, so a missing dependency would not show by itself.
check_dependencies() {
  local depends library owner name
  depends=" $(dpkg-query -W -f '${Depends}' nnhal), nnhal "
  for library in $(objdump -p /usr/bin/nnhal{,d} /usr/lib/lib{nnhal,neuralnetworks,onnxruntime_providers_nnhal}*.so |
    awk '$1 == "NEEDED" { print $2 }' | sort -u); do
    # Packages for other architectures have files of the same name.
    owner=$(dpkg-query -S "*/lib/$(c++ -print-multiarch)/$library" "/usr/lib/$library" 2>/dev/null | head -1) || true
    # A dependency may be on a name that the owner provides.
    for name in $(dpkg-query -W -f '${Package} ${Provides}' "${owner%%: *}" | tr , ' '); do
      [[ $depends != *" $name"[\ ,]* ]] || continue 2
    done
    fail "No dependency gives $library ($owner)."
  done
  [[ $depends != *-dev* ]] || fail "The package depends on a development package: $depends"
}

check_unit() {
  if ! command -v systemd-analyze >/dev/null; then
    skip "Checking the unit needs systemd-analyze."
    return
  fi
  local complaints
  complaints=$(systemd-analyze verify nnhald.service 2>&1) || fail "$complaints"
  [[ $complaints != *nnhald* ]] || fail "$complaints"
  quietly systemd-analyze security --offline=true --threshold=25 nnhald.service
}

# With no systemd running, this starts the unit's command as its user.
check_service() {
  local unit=/usr/lib/systemd/system/nnhald.service command daemon
  local as_member=(setpriv --reuid nobody --regid nogroup --groups nnhal)
  local as_stranger=(setpriv --reuid nobody --regid nogroup --clear-groups)
  [[ -L /etc/systemd/system/multi-user.target.wants/nnhald.service ]] || fail "It is not enabled."
  grep -qx RuntimeDirectoryPreserve=yes $unit || fail "A restart would replace the socket folder."
  read -ra command < <(grep -Po '^ExecStart=\K.*' $unit)
  local guests=unix:/run/nnhal/guests/nnhald.sock
  printf '%s\n' "listen = $guests" "quota = socket:$guests memory=2G" >>/etc/nnhal/nnhald.conf
  expect valid "${command[@]}" --check-config
  install -d -o nnhal -g nnhal /run/nnhal /var/lib/nnhal
  umask "$(grep -Po '^UMask=\K.*' $unit || echo 0022)"
  STATE_DIRECTORY=/var/lib/nnhal setpriv --reuid nnhal --regid nnhal --clear-groups --no-new-privs \
    "${command[@]}" --log-level warning &
  daemon=$!
  # shellcheck disable=SC2064
  trap "kill $daemon" EXIT
  quietly timeout 60 sh -c 'until nnhal status; do sleep 0.1; done'
  run_the_sample /usr/share/nnhal/sample "${as_member[@]}" nnhal
  expect '"runs": 1,' nnhal status --json
  expect '"runs": 0,' "${as_member[@]}" nnhal status --json
  run_the_sample /usr/share/nnhal/sample "${as_member[@]}" env NNHAL_TARGET=$guests nnhal
  expect private "${as_stranger[@]}" nnhal devices
  trap - EXIT
  kill "$daemon"
  wait "$daemon"
}

# use_packages FILE...
use_packages() {
  cover_system_folders
  PATH=/usr/sbin:/usr/bin:/sbin:/bin
  quietly dpkg --install "$@"
  check_dependencies
  run_the_sample /usr/share/nnhal/sample nnhal
  check_unit
  check_service
  build_consumer by-deb

  echo "threads = 1" >>/etc/nnhal/nnhald.conf
  quietly dpkg --install "$@"
  grep -qx "threads = 1" /etc/nnhal/nnhald.conf || fail "An upgrade replaced the configuration."
  quietly dpkg --purge nnhal nnhal-dev
  local left
  left=$(find /run layers/{etc,usr,var}/upper -iname '*nnhal*')
  [[ -z $left ]] || fail "Purging left $left"
}

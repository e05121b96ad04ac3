#!/usr/bin/env bash
# Classifies the sample with nnhal as it reaches users, while the checkout and its build are hidden.
#
#   check.sh [--quick | CHECK...]   By default, every check.
#
#   install        cmake --install, moved elsewhere, and programs by find_package and pkg-config
#   deb            the packages, installed over a throwaway layer on this system; needs root
#   fetch_content  a program that builds nnhal itself, from a local git URL
#   python         the wheel and pip install git+file://...; --quick leaves this out
#
# It needs a finished build, in NNHAL_BUILD or else build/, and changes nothing outside that.
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
checkout=$(realpath "$here/../..")
build=$(realpath "${NNHAL_BUILD:-$checkout/build}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
unset NNHAL_TARGET NNHAL_DAEMON NNHAL_LOG XDG_RUNTIME_DIR LD_LIBRARY_PATH
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

cp -r "$here"/{consumer,steps.sh} "$checkout/client/sample" "$work"
cp "$checkout/tests/client/integrations/nnapi/c_program.c" "$work/consumer"
cd "$work"
source steps.sh

# Runs a function of steps.sh where the checkout, the build and any running daemon cannot be seen.
apart() {
  local as_root=()
  ((EUID == 0)) || as_root=(--map-root-user)
  # shellcheck disable=SC2016
  unshare "${as_root[@]}" --mount bash -euo pipefail -c '
    for folder in "$1" "$2" /run; do mount -t tmpfs -o mode=755 hidden "$folder"; done
    source steps.sh
    "${@:3}"' - "$build" "$checkout" "$@"
}

check_install() {
  quietly cmake --install "$build" --prefix "$work/first place"
  mv "first place" prefix
  apart use_prefix "$work/prefix"
}

check_deb() {
  if ((EUID != 0)); then
    skip "Installing the packages needs root."
    return
  fi
  quietly cpack --config "$build/CPackConfig.cmake" -B packages
  apart use_packages "$work"/packages/*.deb
}

check_fetch_content() {
  mkdir upstream
  git -C "$checkout" ls-files -z --cached --others --exclude-standard |
    tar -C "$checkout" --null --ignore-failed-read -T - -c | tar -x -C upstream
  git -C upstream init --quiet --initial-branch main
  git -C upstream add --all
  git -C upstream -c user.name=test -c user.email=test@localhost commit --quiet --message Snapshot
  apart use_repository "file://$work/upstream" "$(grep -Po '^NNHAL_WERROR:BOOL=\K.*' "$build/CMakeCache.txt")"
}

check_python() { NNHAL_BUILD=$build "$here/check_python.sh"; }

[[ ${1:-} != --quick ]] || set -- install deb fetch_content
(($# > 0)) || set -- install deb fetch_content python
for name in "$@"; do
  declare -F "check_$name" >/dev/null || fail "There is no check $name."
  echo "-- $name (at $SECONDS s)"
  "check_$name"
done
if [[ -f skipped ]]; then
  echo "-- Nothing failed, but some checks did not run (at $SECONDS s):"
  cat skipped
else
  echo "-- Passed (at $SECONDS s)"
fi

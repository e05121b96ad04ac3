#!/usr/bin/env bash
# Installs the Debian package on a minimal Debian 12, and boots that with systemd in a container.
# booted.sh then tries the service. It needs root, debootstrap, systemd-container, and a finished build
# in NNHAL_BUILD or else build/.
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
build=$(realpath "${NNHAL_BUILD:-$here/../../build}")
source "$here/steps.sh"
((EUID == 0)) || fail "Booting a container needs root."
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root

quietly cpack --config "$build/CPackConfig.cmake" -B "$work/packages"
quietly debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus,udev bookworm "$root"
install -D -t "$root/opt/check" "$work"/packages/nnhal_*.deb "$here"/{booted,steps}.sh

container=(systemd-nspawn --quiet --directory "$root" --register=no --console=pipe)
[[ -d /run/systemd/system ]] || container+=(--keep-unit)
quietly "${container[@]}" sh -c 'apt-get update &&
  apt-get install --yes --no-install-recommends /opt/check/*.deb mesa-vulkan-drivers'

cat >"$root/etc/systemd/system/check.service" <<'END'
[Unit]
Wants=multi-user.target
After=multi-user.target
SuccessAction=exit
FailureAction=exit

[Service]
Type=oneshot
ExecStart=/opt/check/booted.sh
StandardOutput=file:/opt/check/log
END
timeout 300 "${container[@]}" --private-network --boot -- --unit=check.service </dev/null >/dev/null || true
cat "$root/opt/check/log"
[[ $(tail -1 "$root/opt/check/log") == "-- Passed" ]]

#!/usr/bin/env bash
# What check_boot.sh does as root inside the container, once that has booted.
set -euo pipefail
source /opt/check/steps.sh
trap '(($? == 0)) || journalctl --unit nnhald --no-pager' EXIT
sample=/usr/share/nnhal/sample
export NNHAL_TARGET=unix:/run/nnhal/nnhald.sock

property() { systemctl show --property "$1" --value nnhald; }
eventually() { quietly timeout 30 bash -c "until $1; do sleep 0.1; done"; }
restart_with() {
  echo "$1" >>/etc/nnhal/nnhald.conf
  systemctl daemon-reload
  systemctl restart nnhald
}

echo "-- It starts at boot, and serves the members of its group"
expect active property ActiveState
run_the_sample $sample setpriv --reuid nobody --regid nogroup --groups nnhal nnhal
[[ $(property After) != *network-online* ]] || fail "It waits for a network that it does not use."

echo "-- It may open a GPU"
mkdir /dev/dri
mknod --mode 660 /dev/dri/renderD128 c 1 5
chgrp render /dev/dri/renderD128
systemctl restart nnhald
daemon=$(property MainPID)
groups=$(grep -Po '^Groups:\s*\K.*\d' "/proc/$daemon/status" | tr ' ' ,)
quietly nsenter --target "$daemon" --mount \
  setpriv --reuid nnhal --regid nnhal --groups "$groups" head --bytes 0 /dev/dri/renderD128
rm -r /dev/dri # Beside a GPU, a software driver is not used.
[[ $(property DevicePolicy)$(property DeviceAllow) == auto ]] || fail "The unit filters devices."

echo "-- A driver that compiles code runs in a worker, which may die"
restart_with "backend = cpu,vulkan"
on_vulkan="nnhal run $sample/digits.tflite $sample/digit.png --device vulkan"
quietly $on_vulkan
daemon=$(property MainPID)
workers=$(cat /proc/"$daemon"/task/*/children)
[[ -n $workers ]] || fail "There is no worker."
kill -KILL $workers
eventually "$on_vulkan"
expect "$daemon" property MainPID

echo "-- It keeps restarting"
for _ in {1..8}; do
  kill -KILL "$(property MainPID)"
  sleep 0.2
  eventually "nnhal status"
done
expect 8 property NRestarts

echo "-- Root in a container is no operator"
expect '"shows_all": true' nnhal status --json
expect '"shows_all": false' unshare --pid --fork nnhal status --json

echo "-- It waits for the network if it listens on TCP"
restart_with "metrics = 127.0.0.1:9464"
expect network-online.target property After
expect network-online.target property Wants

echo "-- An upgrade restarts it, and a wrong configuration stops it for good"
daemon=$(property MainPID)
quietly dpkg --install /opt/check/*.deb
[[ $(property MainPID) != "$daemon" ]] || fail "The old daemon still runs."
run_the_sample $sample nnhal
! restart_with "threads = many" 2>/dev/null || fail "It has started."
expect failed property ActiveState
echo "-- Passed"

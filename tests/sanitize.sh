#!/usr/bin/env bash
# Runs all of test.sh's tests under Clang's AddressSanitizer and UndefinedBehaviorSanitizer, and
# measures their coverage.
#
# NNHAL_TEST_DATA adds the outside models and vectors, as for test.sh.
set -euo pipefail
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../.ci/setup.sh"
enter_checkout
export NNHAL_BUILD=$PWD/build-sanitized

install_packages "${clang_packages[@]}"
mkdir -p "$NNHAL_BUILD"
printf 'src:*/%s/*\n' hal proto driver service >"$NNHAL_BUILD/counted.txt"
# Continuous counters outlive a daemon that a test kills.
counting="-fprofile-instr-generate -fprofile-continuous -fcoverage-mapping"
build_everything "$NNHAL_BUILD" "${with_clang[@]}" -DNNHAL_SANITIZE=address,undefined \
  -DCMAKE_CXX_FLAGS="$counting -fprofile-list=$NNHAL_BUILD/counted.txt"

# An interpreter with the sanitizers' runtime can load our libraries. It leaks by design.
python=build/venv/bin/python-sanitized
its_own=$(python -c 'import sysconfig; print(sysconfig.get_config_var("LIBPC"))')
read -ra embedding < <(PKG_CONFIG_PATH=$its_own pkg-config --static --cflags --libs python3-embed)
clang++-22 -fsanitize=address,undefined -rdynamic -x c++ - "${embedding[@]}" -o $python <<'END'
#include <Python.h>
extern "C" int __lsan_is_turned_off() { return 1; }
int main(int argc, char** argv) { return Py_BytesMain(argc, argv); }
END

# Reports go to files, since no test reads all that its daemons print.
results=$NNHAL_BUILD/results
rm -rf "$results"
mkdir -p "$results"/{counts,reports}
export ASAN_OPTIONS=log_path=$results/reports/address:allocator_may_return_null=1
export UBSAN_OPTIONS=log_path=$results/reports/undefined:print_stacktrace=1
# Mesa's software driver leaks, and is unloaded before that is reported. At exit, OpenSSL forgets the
# error queues of gRPC's threads.
printf 'leak:%s\n' '<unknown module>' libLLVM CRYPTO_zalloc >"$results/leaks.txt"
export LSAN_OPTIONS=suppressions=$results/leaks.txt:print_suppressions=0
export LLVM_PROFILE_FILE=$results/counts/%m%c.profraw

status=0
PYTEST_ADDOPTS="-m 'long or not long'" run_tests "$NNHAL_BUILD" $python 1800 || status=1
if grep -r SUMMARY "$results/reports"; then status=1; fi
tests/coverage_report.py "$NNHAL_BUILD" "$results/counts" || status=1
exit $status

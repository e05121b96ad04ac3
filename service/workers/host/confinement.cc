#include "service/workers/host/confinement.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>

#include "hal/base/status.h"
#include "service/workers/host/landlock.h"

namespace nnhal::workers {
namespace {

// A list of allowed calls would break drivers that we cannot test. No driver needs these.
constexpr std::string_view kForbiddenCalls[] = {
    // Into other processes.
    "ptrace", "process_vm_readv", "process_vm_writev", "process_madvise", "pidfd_getfd",
    "perf_event_open",
    // Another view of the files, or a way round their permissions.
    "mount", "umount2", "pivot_root", "chroot", "fsopen", "fsconfig", "fsmount", "fspick",
    "move_mount", "open_tree", "mount_setattr", "open_by_handle_at", "fanotify_init", "setns",
    "unshare",
    // Into the kernel.
    "bpf", "init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load", "iopl",
    "ioperm", "io_uring_setup", "userfaultfd", "add_key", "request_key", "keyctl", "syslog",
    // The machine's own business.
    "reboot", "swapon", "swapoff", "acct", "quotactl", "settimeofday", "clock_settime",
    "clock_adjtime", "adjtimex", "sethostname", "setdomainname", "vhangup"};

// A daemon that runs as root would pass on all. These three reach no other process, and let a
// driver open its device, pin memory and raise its threads' priority.
absl::Status DropCapabilities() {
  constexpr uint32_t kKept = 1U << CAP_DAC_OVERRIDE | 1U << CAP_IPC_LOCK | 1U << CAP_SYS_NICE;
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets = {};
  if (syscall(SYS_capget, &header, sets.data()) != 0)
    return SystemError("cannot read capabilities");
  sets = {{{sets[0].effective & kKept, sets[0].permitted & kKept}}};
  if (syscall(SYS_capset, &header, sets.data()) != 0)
    return SystemError("cannot drop capabilities");
  return absl::OkStatus();
}

// Drivers keep shader caches and temporary files. If Landlock is about to close the usual place for
// those, they get the worker's own folder. Whoever needs a folder that cannot be made will say so.
void ProvideFolders(const Confinement& confinement) {
  const auto variable = [](const char* name, const std::string& otherwise) {
    const char* const value = std::getenv(name);
    return value != nullptr && *value != 0 ? value : otherwise;
  };
  std::error_code ignored;
  std::filesystem::create_directories(confinement.own_folder, ignored);
  for (const auto& [name, usual] :
       {std::pair("TMPDIR", std::string("/tmp")),
        {"XDG_CACHE_HOME", variable("HOME", "/nonexistent") + "/.cache"},
        {"XDG_RUNTIME_DIR", ""}}) {
    const std::string folder = variable(name, usual);
    if (folder.empty()) continue;
    std::filesystem::create_directory(folder, ignored);
    if (landlock::IsAboveASecret(folder, confinement.secrets) && !confinement.own_folder.empty()) {
      setenv(name, confinement.own_folder.c_str(), /*replace=*/1);
    }
  }
}

class Filter {
 public:
  // Each makes a call fail with `error`, if its arguments meet all `conditions`.
  void Refuse(std::string_view name, std::initializer_list<scmp_arg_cmp> conditions = {},
              int error = EPERM) {
    const int call = seccomp_syscall_resolve_name(std::string(name).c_str());
    if (error_ != 0 || call == __NR_SCMP_ERROR) return;  // An older library lacks the newest.
    error_ = seccomp_rule_add_array(context_.get(), SCMP_ACT_ERRNO(error), call, conditions.size(),
                                    std::data(conditions));
  }

  absl::Status Load() {
    if (error_ == 0) error_ = seccomp_load(context_.get());
    return error_ == 0 ? absl::OkStatus() : SystemError("cannot filter system calls", -error_);
  }

 private:
  const std::unique_ptr<void, void (*)(void*)> context_{seccomp_init(SCMP_ACT_ALLOW),
                                                        seccomp_release};
  int error_ = 0;
};

// To any other process, whether sent at once or by a descriptor that it is made the owner of.
void RefuseSignals(Filter& filter) {
  const auto self = static_cast<scmp_datum_t>(getpid());
  const auto is = [](scmp_datum_t command) {
    return scmp_arg_cmp{1, SCMP_CMP_MASKED_EQ, UINT32_MAX, command};
  };
  for (const char* name : {"kill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"}) {
    filter.Refuse(name, {{0, SCMP_CMP_NE, self}});
  }
  for (const char* name : {"tkill", "pidfd_send_signal"}) filter.Refuse(name);
  for (const char* name : {"fcntl", "fcntl64"}) {
    filter.Refuse(name, {is(F_SETOWN), {2, SCMP_CMP_NE, self}});
    filter.Refuse(name, {is(F_SETOWN_EX)});
  }
  for (const int request : {FIOSETOWN, SIOCSPGRP}) filter.Refuse("ioctl", {is(request)});
}

absl::Status FilterCalls(const Confinement& confinement) {
  const auto is_allowed = [&](std::string_view name) {
    return std::ranges::count(confinement.allowed_calls, name) > 0;
  };
  Filter filter;
  for (const std::string_view name : kForbiddenCalls) {
    if (!is_allowed(name)) filter.Refuse(name);
  }
  if (!is_allowed("unshare")) {
    filter.Refuse("clone", {{0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER}});
    filter.Refuse("clone3", {},
                  ENOSYS);  // A filter cannot see its flags. The C library falls back.
  }
  filter.Refuse("prlimit64", {{0, SCMP_CMP_NE, 0}, {2, SCMP_CMP_NE, 0}});  // Sets another's limit.
  if (!landlock::ConfinesSignals()) RefuseSignals(filter);
  if (HasLandlock() && !landlock::ConfinesTruncation()) {
    // To cut a key short and extend it again would make it all zeros.
    for (const char* name : {"truncate", "truncate64"}) filter.Refuse(name);
  }
  return filter.Load();
}

}  // namespace

std::span<const std::string_view> ForbiddenCalls() { return kForbiddenCalls; }

bool HasLandlock() { return landlock::Version() > 0; }

absl::Status Confine(const Confinement& confinement) {
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return SystemError("cannot give up privileges");
  NNHAL_RETURN_IF_ERROR(DropCapabilities());
  if (HasLandlock()) {
    ProvideFolders(confinement);
    NNHAL_RETURN_IF_ERROR(landlock::EnterDomain(confinement.secrets));
  }
  return FilterCalls(confinement);
}

}  // namespace nnhal::workers

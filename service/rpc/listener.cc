#include "service/rpc/listener.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <chrono>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "hal/base/status.h"
#include "proto/unix_socket.h"
#include "service/monitoring/log.h"

namespace nnhal::service {
namespace {

ino_t InodeOf(const std::filesystem::path& path) {
  struct stat file = {};
  return lstat(path.c_str(), &file) == 0 ? file.st_ino : 0;
}

// Keeps two daemons that start together from each taking the other's socket for a stale one. Anyone
// can lock a public folder for ever, so after a second it goes on without the lock.
UniqueFd LockFolder(const std::filesystem::path& folder) {
  UniqueFd fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int tries = 0; fd.valid() && tries < 100; ++tries) {
    if (flock(fd.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return fd;
}

absl::Status RemoveIfStale(const std::filesystem::path& path) {
  struct stat file = {};
  if (lstat(path.c_str(), &file) != 0) return absl::OkStatus();
  if (!S_ISSOCK(file.st_mode)) return absl::AlreadyExistsError("it exists, and is not a socket");
  absl::Status probe = proto::ConnectTo(path).status();
  if (probe.ok()) return absl::AlreadyExistsError("another daemon is listening there");
  if (!absl::IsUnavailable(probe)) return probe;
  if (unlink(path.c_str()) != 0) return SystemError("cannot remove the stale socket");
  Log(LogLevel::kInfo, "removed the stale socket ", Quoted(path.string()));
  return absl::OkStatus();
}

// The group comes first, so that the socket is never open to the wrong one.
absl::Status Grant(const std::filesystem::path& path, const SocketAccess& access) {
  NNHAL_ASSIGN_OR_RETURN(const gid_t id, FindGroup(access));
  if (!access.group.empty() && lchown(path.c_str(), -1, id) != 0) {
    return SystemError("cannot set its group");
  }
  if (fchmodat(AT_FDCWD, path.c_str(), access.mode, AT_SYMLINK_NOFOLLOW) == 0) {
    return absl::OkStatus();
  }
  return SystemError("cannot set its mode");
}

}  // namespace

absl::StatusOr<gid_t> FindGroup(const SocketAccess& access) {
  if (access.group.empty()) return static_cast<gid_t>(-1);
  if (gid_t id = 0; absl::SimpleAtoi(access.group, &id)) return id;
  const group* named = getgrnam(access.group.c_str());
  if (named == nullptr) return InvalidArgument("there is no group ", Quoted(access.group));
  return named->gr_gid;
}

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(const std::filesystem::path& path,
                                                         const SocketAccess& access) {
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return SystemError("cannot create its folder", error.value());
  const UniqueFd lock = LockFolder(folder);
  NNHAL_RETURN_IF_ERROR(RemoveIfStale(path));
  NNHAL_ASSIGN_OR_RETURN(UniqueFd socket, proto::ListenAt(path));
  auto listener = std::make_unique<Listener>(path, std::move(socket));
  NNHAL_RETURN_IF_ERROR(Grant(path, access));
  return listener;
}

Listener::Listener(std::filesystem::path path, UniqueFd socket)
    : path_(std::move(path)), socket_(std::move(socket)), inode_(InodeOf(path_)) {}

Listener::~Listener() {
  // Someone may have removed the file, and another daemon have put its own there.
  if (InodeOf(path_) == inode_) unlink(path_.c_str());
}

}  // namespace nnhal::service

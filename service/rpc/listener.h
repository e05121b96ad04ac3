#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "hal/base/unique_fd.h"

namespace nnhal::service {

// Who may connect to a socket file.
struct SocketAccess {
  mode_t mode = 0600;
  std::string group;  // A name or a number. Empty for the daemon's own.
};

// The group's number, or -1 for the daemon's own.
absl::StatusOr<gid_t> FindGroup(const SocketAccess& access);

// A listening Unix socket, which removes its file when destroyed.
class Listener {
 public:
  // Creates the folder if need be. Replaces a socket that a dead daemon left behind, but never a
  // live daemon's, nor any other kind of file.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(const std::filesystem::path& path,
                                                        const SocketAccess& access);

  Listener(std::filesystem::path path, UniqueFd socket);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  int fd() const { return socket_.get(); }

 private:
  const std::filesystem::path path_;
  const UniqueFd socket_;
  const ino_t inode_;
};

}  // namespace nnhal::service

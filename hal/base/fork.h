// A forked child has copies of its parent's objects and descriptors, but none of its threads.
#pragma once

#include <cstdint>

#include "hal/base/unique_fd.h"

namespace nnhal {

// Tells whether the calling process is the one that made this object. It takes no lock and makes no
// system call.
class ForkDetector {
 public:
  ForkDetector();
  bool InChild() const;

 private:
  uint32_t generation_;
};

// A descriptor whose closing means something to the other end. A forked child gets /dev/null in its
// place, and so cannot keep it open.
class ParentOnlyFd {
 public:
  explicit ParentOnlyFd(UniqueFd fd);
  ParentOnlyFd(const ParentOnlyFd&) = delete;
  ParentOnlyFd& operator=(const ParentOnlyFd&) = delete;
  ~ParentOnlyFd();

  int get() const { return fd_.get(); }

 private:
  UniqueFd fd_;
};

}  // namespace nnhal

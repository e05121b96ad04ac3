// The pages that the daemon may have put into its clients' files.
//
// Linux charges a page of a memfd, or of any file in tmpfs, to the control group of whoever touched
// it first, for as long as the file exists. A client can leave holes in a pool, or punch them at
// any time, and keep the file when the daemon has filled them and let go. Nothing tells whose a
// page is. So what a released pool has of pages stays charged, until the kernel says that the file
// is gone.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/base/memory.h"
#include "hal/base/quota.h"
#include "hal/base/unique_fd.h"
#include "service/monitoring/log.h"

namespace nnhal::service {

struct Account;

// Owned by a shared_ptr. Thread-safe.
class Leftovers : public std::enable_shared_from_this<Leftovers> {
 public:
  Leftovers();

  // Returns a pointer to a client's `pool` that also owns `bytes`, the charge for it. When that is
  // dropped, the account goes on paying for the pages.
  absl::StatusOr<std::shared_ptr<Memory>> Follow(std::shared_ptr<Memory> pool, Charge bytes,
                                                 std::shared_ptr<const Account> account);

  // Call it before replacing what a client's file holds by `bytes`. A file on a disk is free.
  absl::Status ChargeWrite(int file, int64_t bytes, const Account& account);

  // Ends the charges for the files that are gone. The descriptor is readable if there are some.
  void Collect();
  int fd() const { return events_.get(); }

 private:
  // What one account pays for one file.
  struct Debt {
    Charge watch;
    std::vector<Charge> pages;
    int64_t bytes = 0;

    // All that the daemon could touch lies between these offsets.
    int64_t first = INT64_MAX;
    int64_t end = 0;
  };
  using Key = std::pair<int, uint64_t>;  // The file's watch, and the account.

  // Empty if the system has no watch to give, which is no client's doing.
  absl::StatusOr<std::optional<Key>> Watch(int file, const Account& account);
  void Settle(const Memory& pool, Charge bytes, const Key& key, const Account& account);

  // What more is owed once the daemon has had a range of a file that holds `in_file` bytes.
  int64_t Unpaid(const Key& key, int64_t offset, int64_t size, int64_t in_file);
  void Add(const Key& key, Charge pages);

  const UniqueFd events_;
  OnceASecond warnings_;
  std::mutex mutex_;
  std::map<Key, Debt> debts_;
};

}  // namespace nnhal::service

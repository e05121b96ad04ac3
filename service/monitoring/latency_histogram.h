// Counts durations in buckets, eight for each doubling.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstdint>

namespace nnhal::service {

// The counts at one moment.
struct Latencies {
  // The first 16 buckets have this width, so that every power of two of microseconds is a bound.
  static constexpr std::chrono::nanoseconds kUnit{125};
  static constexpr int kBucketsPerDoubling = 8;
  static constexpr int kBuckets = 31 * kBucketsPerDoubling;  // The last is open from 17 minutes.

  static int BucketOf(std::chrono::nanoseconds duration) {
    const auto units = static_cast<uint64_t>(std::max<int64_t>(duration.count(), 1) - 1) /
                       static_cast<uint64_t>(kUnit.count());
    const int shift = static_cast<int>(std::bit_width(units / (2 * kBucketsPerDoubling)));
    return std::min(shift * kBucketsPerDoubling + static_cast<int>(units >> shift), kBuckets - 1);
  }

  // The longest duration that `bucket` holds.
  static std::chrono::nanoseconds UpperBound(int bucket);

  Latencies& operator+=(const Latencies& other);

  int64_t count() const { return CountUpTo(std::chrono::nanoseconds::max()); }
  int64_t CountUpTo(std::chrono::nanoseconds bound) const;

  // The middle of the bucket that holds it, or 0 if nothing was counted.
  std::chrono::nanoseconds Percentile(int percent) const;

  std::array<int64_t, kBuckets> counts = {};
  std::chrono::duration<double> sum{0};
};

// Thread-safe, and takes no lock.
class LatencyHistogram {
 public:
  void Add(std::chrono::nanoseconds duration) {
    counts_[Latencies::BucketOf(duration)].fetch_add(1, std::memory_order_relaxed);
    sum_ns_.fetch_add(static_cast<double>(duration.count()), std::memory_order_relaxed);
  }

  Latencies Read() const;

 private:
  std::array<std::atomic<int64_t>, Latencies::kBuckets> counts_ = {};
  std::atomic<double> sum_ns_ = 0;  // A thousand waiting runs would fill an integer in months.
};

}  // namespace nnhal::service

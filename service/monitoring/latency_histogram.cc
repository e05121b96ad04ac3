#include "service/monitoring/latency_histogram.h"

namespace nnhal::service {

using std::chrono::nanoseconds;

nanoseconds Latencies::UpperBound(int bucket) {
  const int shift = std::max(bucket / kBucketsPerDoubling - 1, 0);
  return kUnit * (int64_t{bucket - shift * kBucketsPerDoubling + 1} << shift);
}

Latencies& Latencies::operator+=(const Latencies& other) {
  for (int i = 0; i < kBuckets; ++i) counts[i] += other.counts[i];
  sum += other.sum;
  return *this;
}

int64_t Latencies::CountUpTo(nanoseconds bound) const {
  int64_t total = 0;
  for (int i = 0; i < kBuckets && UpperBound(i) <= bound; ++i) total += counts[i];
  return total;
}

nanoseconds Latencies::Percentile(int percent) const {
  int64_t rank = (count() * percent + 99) / 100;
  if (rank == 0) return nanoseconds(0);
  int bucket = 0;
  for (; rank > counts[bucket]; ++bucket) rank -= counts[bucket];
  return (UpperBound(bucket - 1) + UpperBound(bucket)) / 2;
}

Latencies LatencyHistogram::Read() const {
  Latencies read;
  for (int i = 0; i < Latencies::kBuckets; ++i) {
    read.counts[i] = counts_[i].load(std::memory_order_relaxed);
  }
  read.sum = std::chrono::duration<double, std::nano>(sum_ns_.load(std::memory_order_relaxed));
  return read;
}

}  // namespace nnhal::service

// What Linux says of processes.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace nnhal::service {

// The name of a process, which chooses it itself. Empty if it is gone or hidden.
std::string ProgramOf(pid_t pid);

// Empty for a process in this one's PID namespace. Any other is taken to be in a container, which
// its control groups tell apart from others. One that is gone or hidden is in a container of its
// own.
std::string ContainerOf(pid_t pid);

// 0 if there is no such process.
int64_t ResidentBytes(pid_t pid);

// Of this process. 0 without /proc.
int64_t ResidentBytes();
int64_t OpenDescriptors();

double CpuSeconds();

}  // namespace nnhal::service

// How a client and a daemon of different releases agree.
#pragma once

#include <cstdint>
#include <string_view>

namespace nnhal {

// Raised only by a change that older peers cannot ignore. Each end states the range that it speaks.
inline constexpr uint32_t kProtocolVersion = 1;
inline constexpr uint32_t kOldestProtocolVersion = 1;

// Groups of calls and fields that a daemon may lack. A client uses those that both know.
namespace features {
inline constexpr std::string_view kBuffers = "buffers";
inline constexpr std::string_view kBursts = "bursts";
inline constexpr std::string_view kCache = "cache";
inline constexpr std::string_view kDescribe = "describe";
inline constexpr std::string_view kFences = "fences";
inline constexpr std::string_view kGeneralTensors = "general-tensors";  // See general_tensors.h.
inline constexpr std::string_view kNames = "names";
inline constexpr std::string_view kPoolStreams = "pool-streams";
inline constexpr std::string_view kReusable = "reusable";
inline constexpr std::string_view kSavedWork = "saved-work";
inline constexpr std::string_view kSourceNodes = "source-nodes";
inline constexpr std::string_view kSpills = "spills";
inline constexpr std::string_view kState = "state";
inline constexpr std::string_view kAll[] = {
    kBuffers,     kBursts,   kCache,     kDescribe,    kFences, kGeneralTensors, kNames,
    kPoolStreams, kReusable, kSavedWork, kSourceNodes, kSpills, kState,
};
}  // namespace features

}  // namespace nnhal

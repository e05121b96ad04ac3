#include "driver/build_version.h"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "absl/strings/escaping.h"
#include "hal/model/shape.h"

namespace nnhal::driver {
namespace {

int AppendBuildId(dl_phdr_info* program, size_t /*size*/, void* version) {
  constexpr size_t kBytesShown = 6;
  for (const ElfW(Phdr) & segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
    const char* next = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
    const char* const end = next + segment.p_memsz;
    const int64_t alignment = std::max<int64_t>(segment.p_align, 4);
    for (ElfW(Nhdr) note; next + sizeof(note) <= end;) {
      std::memcpy(&note, next, sizeof(note));
      const char* content = next + RoundUp(sizeof(note) + note.n_namesz, alignment);
      if (note.n_type == NT_GNU_BUILD_ID) {
        *static_cast<std::string*>(version) +=
            "+" + absl::BytesToHexString({content, std::min<size_t>(note.n_descsz, kBytesShown)});
        return 1;
      }
      next = content + RoundUp(note.n_descsz, alignment);
    }
  }
  return 1;  // The program comes first, and its libraries are of no interest.
}

}  // namespace

std::string BuildVersion() {
  std::string version = NNHAL_VERSION;
  dl_iterate_phdr(AppendBuildId, &version);
  return version;
}

}  // namespace nnhal::driver

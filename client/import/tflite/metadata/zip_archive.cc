// The records are those of PKWARE's APPNOTE.TXT, section 4.3.
#include "client/import/tflite/metadata/zip_archive.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "hal/base/byte_size.h"
#include "hal/base/status.h"

namespace nnhal::tflite {
namespace {

// A little-endian number at a fixed place in a record.
struct Field {
  size_t offset;
  size_t size;

  size_t In(std::string_view record) const {
    size_t value = 0;
    for (size_t i = size; i-- > 0;) value = value << 8 | static_cast<uint8_t>(record[offset + i]);
    return value;
  }
};

struct Record {
  std::string_view signature;
  size_t size;  // Without the names and comments that follow.

  bool Starts(std::string_view bytes) const {
    return bytes.size() >= size && bytes.starts_with(signature);
  }
};

constexpr Record kEnd = {"PK\5\6", 22};
constexpr Field kEntryCount = {10, 2};
constexpr Field kDirectorySize = {12, 4};
constexpr Field kDirectoryOffset = {16, 4};
constexpr size_t kLongestComment = 0xffff;

constexpr Record kZip64Locator = {"PK\6\7", 20};

constexpr Record kEntry = {"PK\1\2", 46};
constexpr Field kFlags = {8, 2};
constexpr Field kMethod = {10, 2};
constexpr Field kChecksum = {16, 4};
constexpr Field kPackedSize = {20, 4};
constexpr Field kSize = {24, 4};
constexpr Field kNameSize = {28, 2};
constexpr Field kExtraSize = {30, 2};
constexpr Field kCommentSize = {32, 2};
constexpr Field kHeaderOffset = {42, 4};
constexpr size_t kEncrypted = 1;
constexpr size_t kStored = 0;
constexpr size_t kDeflated = 8;

constexpr Record kHeader = {"PK\3\4", 30};
constexpr Field kHeaderNameSize = {26, 2};
constexpr Field kHeaderExtraSize = {28, 2};

absl::Status Damaged() { return InvalidArgument("the zip archive is damaged"); }

// Empty if `offset` is past the end.
std::string_view From(std::string_view bytes, size_t offset) {
  return bytes.substr(std::min(offset, bytes.size()));
}

// It stops at `size`, whatever the stream holds.
absl::StatusOr<std::string> Inflate(std::string_view packed, size_t size) {
  std::string text(size, '\0');
  z_stream stream = {};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) return GeneralFailure("cannot start zlib");
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.avail_in = packed.size();
  stream.next_out = reinterpret_cast<Bytef*>(text.data());
  stream.avail_out = size;
  const bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  if (!is_whole) return Damaged();
  return text;
}

}  // namespace

absl::StatusOr<ZipArchive> ZipArchive::AtEndOf(std::span<const std::byte> file, int64_t limit) {
  const std::string_view bytes(reinterpret_cast<const char*>(file.data()), file.size());
  const size_t tail = bytes.size() - std::min(bytes.size(), kEnd.size + kLongestComment);
  const size_t found = bytes.substr(tail).rfind(kEnd.signature);
  if (found == std::string_view::npos)
    return absl::NotFoundError("the file has no zip archive at its end");
  const std::string_view before = bytes.substr(0, tail + found);
  const std::string_view end = bytes.substr(before.size());
  if (kZip64Locator.Starts(From(before, before.size() - kZip64Locator.size))) {
    return Unsupported("the zip archive is in the Zip64 format");
  }
  if (!kEnd.Starts(end) || kDirectorySize.In(end) + kDirectoryOffset.In(end) > before.size())
    return Damaged();

  // Offsets count from the file's start or from the archive's, as the tool that joined them chose.
  const size_t start = before.size() - kDirectorySize.In(end);
  ZipArchive archive;
  archive.contents_ = before.substr(start - kDirectoryOffset.In(end), kDirectoryOffset.In(end));
  archive.limit_ = limit;
  std::string_view entry = before.substr(start);
  for (size_t i = 0; i < kEntryCount.In(end); ++i) {
    if (!kEntry.Starts(entry)) return Damaged();
    archive.entries_[entry.substr(kEntry.size, kNameSize.In(entry))] = entry;
    entry = From(entry,
                 kEntry.size + kNameSize.In(entry) + kExtraSize.In(entry) + kCommentSize.In(entry));
  }
  return archive;
}

absl::StatusOr<std::string> ZipArchive::Extract(std::string_view name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return absl::NotFoundError("it is not in the zip archive");
  const std::string_view entry = found->second;
  // Entries may share their data, so reading it is charged too.
  const auto cost = static_cast<int64_t>(std::max(kSize.In(entry), kPackedSize.In(entry)));
  if (cost > limit_ - spent_) {
    return OverLimit("the zip archive would expand to ", SizeText(spent_ + cost),
                     ", past the limit of ", SizeText(limit_));
  }
  spent_ += cost;
  if ((kFlags.In(entry) & kEncrypted) != 0) return Unsupported("it is encrypted");
  const size_t method = kMethod.In(entry);
  if (method != kStored && method != kDeflated) {
    return Unsupported("it is compressed with method ", method, ", and only deflate is read");
  }
  const std::string_view header = From(contents_, kHeaderOffset.In(entry));
  if (!kHeader.Starts(header)) return Damaged();
  const std::string_view packed =
      From(header, kHeader.size + kHeaderNameSize.In(header) + kHeaderExtraSize.In(header))
          .substr(0, kPackedSize.In(entry));
  NNHAL_ASSIGN_OR_RETURN(
      std::string text, method == kStored ? std::string(packed) : Inflate(packed, kSize.In(entry)));
  if (crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()) != kChecksum.In(entry))
    return Damaged();
  return text;
}

}  // namespace nnhal::tflite

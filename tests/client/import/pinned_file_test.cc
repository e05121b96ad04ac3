#include "client/import/common/pinned_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "client/import/common/files.h"
#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

namespace fs = std::filesystem;

std::string TextOf(const Memory& pool) {
  return {reinterpret_cast<const char*>(pool.data()), static_cast<size_t>(pool.size())};
}

std::string PathOf(int fd) { return Text("/proc/self/fd/", fd); }

class PinnedFileTest : public testing::Test {
 protected:
  PinnedFileTest() { std::ofstream(path) << text; }
  ~PinnedFileTest() override { fs::remove(path); }

  bool ReadsTheText(const PinnedFile& file) const { return TextOf(*file.Read().value()) == text; }

  const std::string path = Text(testing::TempDir(), "pinned-", getpid());
  const std::string text = "first" + std::string(3'500'000, '.') + "last";  // Two huge pages.
};

TEST_F(PinnedFileTest, TheContentsAreSealedAndHeldOnlyByTheCaller) {
  ASSERT_OK_AND_ASSIGN(auto opened, PinnedFile::Open(path));
  EXPECT_TRUE(opened.contents->is_sealed() && TextOf(*opened.contents) == text);
  EXPECT_EQ(opened.file->Read().value(), opened.contents);
  EXPECT_EQ(opened.contents.use_count(), 1);
}

TEST_F(PinnedFileTest, OutlastsItsPath) {
  const fs::path before = fs::current_path();
  fs::current_path(fs::path(path).parent_path());
  const auto file = PinnedFile::Open(fs::path(path).filename()).value().file;
  fs::current_path(before);
  EXPECT_TRUE(fs::equivalent(file->name(), path));
  EXPECT_TRUE(ReadsTheText(*file));
  std::ofstream(path + ".new") << "another";
  fs::rename(path + ".new", path);
  EXPECT_TRUE(ReadsTheText(*file));
  fs::remove(path);
  EXPECT_TRUE(ReadsTheText(*file));
}

TEST_F(PinnedFileTest, OnlyTheContentsTellWhetherItWasRewritten) {
  const auto file = PinnedFile::Open(path).value().file;
  const fs::file_time_type written = fs::last_write_time(path);
  for (const std::string& other :
       {"F" + text.substr(1), text.substr(0, text.size() - 1) + "T", text + "!", std::string()}) {
    std::ofstream(path) << other;
    fs::last_write_time(path, written);
    EXPECT_TRUE(Fails(file->Read(), absl::StatusCode::kInternal, "has been rewritten"));
  }
  std::ofstream(path) << text;
  EXPECT_TRUE(ReadsTheText(*file));
}

TEST_F(PinnedFileTest, APipeIsHeld) {
  int ends[2] = {};
  ASSERT_EQ(pipe(ends), 0);
  const UniqueFd reader(ends[0]);
  ASSERT_EQ(write(UniqueFd(ends[1]).get(), "model", 5), 5);
  const auto file = PinnedFile::Open(PathOf(reader.get())).value().file;
  EXPECT_EQ(TextOf(*file->Read().value()), "model");
  EXPECT_EQ(file->name(), "5 bytes in memory");
}

TEST_F(PinnedFileTest, BytesAreHeld) {
  const auto file = PinnedFile::Hold(std::as_bytes(std::span(text))).value().file;
  EXPECT_TRUE(ReadsTheText(*file));
  EXPECT_TRUE(file->name().ends_with("iB in memory")) << file->name();
}

TEST_F(PinnedFileTest, AMappedFileIsFoundByAnAddressInIt) {
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  auto* mapping = static_cast<char*>(mmap(nullptr, 100, PROT_READ, MAP_PRIVATE, fd.get(), 0));
  EXPECT_EQ(MappedFileAt(mapping + 99), fs::canonical(path));
  EXPECT_EQ(MappedFileAt(text.data()), "");
  munmap(mapping, 100);
}

}  // namespace
}  // namespace nnhal

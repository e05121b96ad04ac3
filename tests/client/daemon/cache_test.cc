// The compilation cache in a caller's own files. A cache that is compiled anew gets a new salt, so
// its bytes show whether it was loaded.
#include <fcntl.h>
#include <sys/stat.h>

#include <fstream>
#include <sstream>

#include "tests/client/daemon/process.h"

namespace nnhal {
namespace {

class CacheTest : public DaemonTest {
 protected:
  // Returns what the model cache holds afterwards.
  std::string CompileAndRun(const std::string& device = "cpu") {
    const UniqueFd model_file(open((folder / "model").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    const UniqueFd data_file(open((folder / "data").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    const CacheFiles files = {
        {model_file.get()}, {data_file.get()}, std::string(kCacheTokenBytes, 't')};
    const ValidatedModel source = vts::Chain(OperationType::kAdd, 5, Float32Tensor({100}));
    const auto model =
        Connect().Compile(source, {.devices = {device}, .prepare = {.cache = files}});
    EXPECT_EQ(model.value().Run(Floats(std::vector<float>(100, 1))).value()[0].bytes,
              Floats(std::vector<float>(100, 6))[0].bytes);
    return (std::stringstream() << std::ifstream(folder / "model").rdbuf()).str();
  }
};

TEST_F(CacheTest, OutlastsTheDaemonThroughAKeyThatOthersCannotRead) {
  Start();
  EXPECT_FALSE(std::filesystem::exists(folder / "state"));
  const std::string saved = CompileAndRun();
  EXPECT_THAT(saved, testing::StartsWith("NNHALMC"));
  EXPECT_EQ(std::filesystem::status(folder / "state/cache.key").permissions(),
            std::filesystem::perms{0600});
  Start();
  EXPECT_EQ(CompileAndRun(), saved);

  std::filesystem::remove(folder / "state/cache.key");
  Start();
  EXPECT_NE(CompileAndRun(), saved);
}

TEST_F(CacheTest, AKeyThatOthersCanReadIsNotUsed) {
  Start();
  const std::string saved = CompileAndRun();
  chmod((folder / "state/cache.key").c_str(), 0644);
  Start();
  EXPECT_NE(CompileAndRun(), saved);
  EXPECT_THAT(daemon->AwaitLine("will not outlast"), testing::HasSubstr("open to other users"));
}

TEST_F(CacheTest, ADamagedFileIsCompiledAnewAndMended) {
  Start();
  std::string saved = CompileAndRun();
  for (const char* file : {"model", "data"}) {
    std::fstream(folder / file).seekp(50).put('\x55');
    const std::string mended = CompileAndRun();
    EXPECT_NE(mended.substr(0, 40), saved.substr(0, 40)) << file;
    saved = CompileAndRun();
    EXPECT_EQ(saved, mended);
  }
}

TEST_F(CacheTest, TheCacheOfAnotherBuildIsCompiledAnew) {
  setenv("STATE_DIRECTORY", (folder / "state").c_str(), 1);
  StartWithTestBackends();
  unsetenv("STATE_DIRECTORY");
  const std::string saved = CompileAndRun("reference");
  EXPECT_EQ(CompileAndRun("reference"), saved);
  Start();
  EXPECT_NE(CompileAndRun("reference"), saved);
}

TEST_F(CacheTest, TheCpuLeavesACacheFolderAlone) {
  Start();
  const CompileOptions options = {.devices = {"cpu"}, .cache = CacheFolder{folder / "cache", "x"}};
  EXPECT_TRUE(Doubles(Connect().Compile(vts::Doubler(), options).value()));
  EXPECT_FALSE(std::filesystem::exists(folder / "cache"));
}

}  // namespace
}  // namespace nnhal

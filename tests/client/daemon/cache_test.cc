// The compilation cache as the SDK uses it. A cache that is compiled anew gets a new salt, so its
// bytes show whether it was loaded.
#include <sys/stat.h>

#include <fstream>
#include <sstream>

#include "tests/client/daemon/process.h"

namespace nnhal {
namespace {

class CacheTest : public DaemonTest {
 protected:
  // Returns what the model cache holds afterwards.
  std::string CompileAndRun(const std::filesystem::path& where = "cache") {
    const ValidatedModel source = vts::Chain(OperationType::kAdd, 5, Float32Tensor({100}));
    const auto model = Connect().Compile(source, {.cache = CacheFolder{folder / where, "chain"}});
    EXPECT_EQ(model.value().Run(Floats(std::vector<float>(100, 1))).value()[0].bytes,
              Floats(std::vector<float>(100, 6))[0].bytes);
    std::stringstream contents;
    contents << std::ifstream(FileEndingIn(".model0")).rdbuf();
    return contents.str();
  }

  std::filesystem::path FileEndingIn(const std::string& extension) const {
    std::error_code no_folder;
    for (const auto& file : std::filesystem::directory_iterator(folder / "cache", no_folder)) {
      if (file.path().extension() == extension) return file;
    }
    return {};
  }
};

TEST_F(CacheTest, OutlastsTheDaemonThroughAKeyThatOthersCannotRead) {
  Start();
  EXPECT_FALSE(std::filesystem::exists(folder / "state"));
  const std::string saved = CompileAndRun();
  EXPECT_THAT(saved, testing::StartsWith("NNHALMC1"));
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
  for (const char* extension : {".model0", ".data0"}) {
    std::fstream(FileEndingIn(extension)).seekp(50).put('\x55');
    const std::string mended = CompileAndRun();
    EXPECT_NE(mended.substr(0, 40), saved.substr(0, 40)) << extension;
    saved = CompileAndRun();
    EXPECT_EQ(saved, mended);
  }
}

TEST_F(CacheTest, TheCacheOfAnotherBuildIsCompiledAnew) {
  setenv("STATE_DIRECTORY", (folder / "state").c_str(), 1);
  StartWithTestBackends();
  unsetenv("STATE_DIRECTORY");
  const auto reference = [&] {
    const CompileOptions options = {.devices = {"reference"},
                                    .cache = CacheFolder{folder / "cache", "x"}};
    EXPECT_TRUE(Doubles(Connect().Compile(vts::Doubler(), options).value()));
    return (std::stringstream() << std::ifstream(FileEndingIn(".model0")).rdbuf()).str();
  };
  const std::string saved = reference();
  EXPECT_EQ(reference(), saved);
  Start();
  EXPECT_NE(reference(), saved);
}

TEST_F(CacheTest, AFolderThatCannotBeMadeIsNoError) {
  Start();
  EXPECT_EQ(CompileAndRun("log/below a file"), "");
}

}  // namespace
}  // namespace nnhal

#include "service/config/config_file.h"

#include "tests/support/status_matchers.h"

namespace nnhal::service {
namespace {

TEST(ConfigFileTest, ReadsAFileAsAnyEditorSavesIt) {
  for (const char* text : {
           "version = 1\n\nthreads = 4\nquota = default memory=2G\n",
           "\xef\xbb\xbfversion = 1\r\n\r\nthreads = 4\r\nquota = default memory=2G",
           "version=1\r# Old line ends\rthreads=4\rquota=default memory=2G\r",
           " version = '1'\n; Note\n\tthreads\t=\t4  # Note\nquota = \"default memory=2G\" # "
           "Note\n",
       }) {
    SCOPED_TRACE(text);
    ASSERT_OK_AND_ASSIGN(const std::vector<Setting> settings, ParseConfig(text));
    EXPECT_THAT(settings, testing::ElementsAre(Setting{3, "threads", "4"},
                                               Setting{4, "quota", "default memory=2G"}));
  }
}

TEST(ConfigFileTest, AValueMayHoldAHash) {
  ASSERT_OK_AND_ASSIGN(const auto settings, ParseConfig("version = 1\na = /x#y\nb = '/x #y'"));
  EXPECT_THAT(settings, testing::ElementsAre(Setting{2, "a", "/x#y"}, Setting{3, "b", "/x #y"}));
}

TEST(ConfigFileTest, NamesTheFault) {
  const std::pair<std::string, const char*> kCases[] = {
      {"", "first setting must be `version = 1`"},
      {"threads = 4\nversion = 1", "first setting must be `version = 1`"},
      {"\nversion = 2", "line 2: it has version \"2\", and this daemon reads version 1"},
      {"version = 1\n[daemon]", "line 2: expected NAME = VALUE, got \"[daemon]\""},
      {"version = 1\nquota default memory=2G", "line 2: expected NAME = VALUE"},
      {"version = 1\nthreads = # Note", "line 2: \"threads\" has no value"},
      {"version = 1\nlisten = \"unix:/a", "line 2: a quote is not closed"},
      {"version = 1\nlisten = \"unix:/a\" b", "line 2: text follows the closing quote"},
      {std::string("\xff\xfev\0", 4), "save it as UTF-8"},
  };
  for (const auto& [text, message] : kCases) EXPECT_TRUE(IsRefused(ParseConfig(text), message));
}

}  // namespace
}  // namespace nnhal::service

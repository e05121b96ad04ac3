#include <random>

#include "hal/graph/constant_bytes.h"
#include "service/workers/proxy/reply_checks.h"
#include "service/workers/wire/control.h"
#include "service/workers/wire/graph_encoding.h"
#include "tests/support/status_matchers.h"

namespace nnhal::workers {
namespace {

template <typename T>
std::string BytesOf(const T& value) {
  std::string bytes;
  Writer(bytes).Put(value);
  return bytes;
}

template <typename T>
std::optional<T> FromAWorker(std::string_view bytes) {
  Reader in(bytes, Sender::kWorker);
  T value = in.Take<T>();
  return in.is_done() ? std::optional(value) : std::nullopt;
}

control::ToDaemon SomeHello() {
  return control::Hello{.devices = {{.name = "npu",
                                     .capabilities = Capabilities::Uniform({2, 3}),
                                     .optimizations = {.compounds = {Op::kGelu}},
                                     .extensions = {{"a.b", {{7, true, 4}}}},
                                     .overhead_bytes = 5}}};
}

TEST(EncodingTest, AStructComesBackWithAllItsFields) {
  const auto hello = FromAWorker<control::ToDaemon>(BytesOf(SomeHello()));
  const BackendInfo& info = std::get<control::Hello>(hello.value()).devices.at(0);
  EXPECT_EQ(info.name, "npu");
  EXPECT_EQ(info.capabilities.while_operation.power_usage, 3);
  EXPECT_EQ(info.optimizations.compounds, std::vector{Op::kGelu});
  EXPECT_EQ(info.extensions.at(0).operand_types.at(0), (ExtensionOperandType{7, true, 4}));
  EXPECT_EQ(info.overhead_bytes, 5);
}

TEST(EncodingTest, PaddingStaysBehind) { EXPECT_EQ(BytesOf(Address()).size(), 4 + 8); }

TEST(EncodingTest, NoPartOfAMessageIsOne) {
  const std::string whole = BytesOf(SomeHello());
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(FromAWorker<control::ToDaemon>(whole.substr(0, size))) << size;
  }
  EXPECT_FALSE(FromAWorker<control::ToDaemon>(whole + "x"));
}

TEST(EncodingTest, DamageNeverMakesAMessageGrow) {
  const std::string whole = BytesOf(SomeHello());
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int i = 0; i < 2000; ++i) {
    std::string damaged = whole;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    if (const auto message = FromAWorker<control::ToDaemon>(damaged)) {
      EXPECT_LT(BytesOf(*message).size(), 4 * whole.size());
    }
  }
}

TEST(EncodingTest, AWorkersTextIsOneLineOfUtf8) {
  EXPECT_EQ(FromAWorker<std::string>(BytesOf(std::string("a \"b\" \\ é"))), "a \"b\" \\ é");
  EXPECT_EQ(FromAWorker<std::string>(BytesOf(std::string("a\n\xff"))), "a\\x0a\\xff");
}

TEST(EncodingTest, AWorkerCannotSayThatTheDaemonHasGone) {
  const auto crossed = [](const absl::Status& status) {
    return FromAWorker<absl::Status>(BytesOf(status)).value();
  };
  for (const absl::Status& kept : {absl::OkStatus(), Unsupported("a"), InvalidArgument("b"),
                                   OverLimit("c"), absl::UnavailableError("d")}) {
    EXPECT_EQ(crossed(kept), kept);
  }
  for (const absl::Status& changed : {absl::NotFoundError("x"), absl::CancelledError("x"),
                                      MakeStatus(ErrorStatus::kDeadObject, "x")}) {
    EXPECT_EQ(crossed(changed), GeneralFailure("x"));
  }
}

TEST(GraphEncodingTest, ConstantsThatOverlapCrossOnce) {
  const std::vector<float> values(100);
  const std::shared_ptr<std::byte> bytes = CopyOfBytes(values.data(), 400);
  const auto part = [&](int64_t first, int64_t count) {
    return Tensor{{ElementType::kFloat32, {count}}, {bytes, bytes.get() + 4 * first}};
  };
  std::vector<std::span<const std::byte>> places;
  const Graph graph = {.tensors = {part(50, 50), part(10, 30), part(0, 20), part(10, 5)}};
  ASSERT_OK_AND_ASSIGN(const EncodedGraph encoded, EncodeGraph(graph, places));
  ASSERT_EQ(encoded.extents.size(), 2);
  EXPECT_EQ(encoded.extents[0].bytes.size(), 4 * 40);
  EXPECT_EQ(encoded.extents[0].members.size(), 3);
  EXPECT_EQ(places[1].data(), bytes.get() + 200);
}

TEST(GraphEncodingTest, ParametersThatAreNotListedAreAnError) {
  struct Unlisted {};
  std::vector<std::span<const std::byte>> places;
  EXPECT_TRUE(Fails(EncodeGraph({.nodes = {{.op = Op::kAbs, .parameters = Unlisted()}}}, places),
                    absl::StatusCode::kInternal, "ABS are missing from ParameterTypes"));
}

TEST(ReplyChecksTest, RefusesEachImpossibleCommand) {
  const Graph graph = {.tensors = {{{ElementType::kFloat32, {4}}}, {{ElementType::kFloat32, {2}}}},
                       .nodes = {{}}};
  const CommandInfo sound = {.nodes = {0}, .reads = {0}, .writes = {1}, .aliases = {{1, 0, 8}}};
  ASSERT_OK(CheckCommands({&sound, 1}, graph));
  void (*const damages[])(CommandInfo&) = {[](CommandInfo& c) { c.nodes[0] = 1; },
                                           [](CommandInfo& c) { c.reads[0] = kNoTensor; },
                                           [](CommandInfo& c) { c.writes[0] = 2; },
                                           [](CommandInfo& c) { c.aliases[0].offset = 9; },
                                           [](CommandInfo& c) { c.aliases[0].base = 2; },
                                           [](CommandInfo& c) { c.scratch_bytes = -1; },
                                           [](CommandInfo& c) { c.scratch_bytes = INT64_MAX; },
                                           [](CommandInfo& c) { c.updates = 2; },
                                           [](CommandInfo& c) { c = {.updates = 0}; },
                                           [](CommandInfo& c) { c.pieces = 0; },
                                           [](CommandInfo& c) { c.work = NAN; }};
  for (const auto& damage : damages) {
    CommandInfo command = sound;
    damage(command);
    EXPECT_FALSE(CheckCommands({&command, 1}, graph).ok()) << &damage - damages;
  }
}

}  // namespace
}  // namespace nnhal::workers

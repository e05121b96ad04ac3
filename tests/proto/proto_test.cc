#include <google/protobuf/util/json_util.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "hal/model/elements.h"
#include "hal/operations/table.h"
#include "proto/burst_ring.h"
#include "proto/call_codec.h"
#include "proto/handover.h"
#include "proto/model_codec.h"
#include "proto/model_text.h"
#include "proto/tcp.h"
#include "proto/unix_socket.h"
#include "tests/support/status_matchers.h"

namespace nnhal::proto {
namespace {

using testing::ElementsAre;

// Format version 1, as users have stored it.
constexpr char kTextModel[] = R"(
  format_version: 1
  main {
    operands { type: TENSOR_FLOAT32 dimensions: [2] lifetime: SUBGRAPH_INPUT }
    operands { type: TENSOR_FLOAT32 dimensions: [1] lifetime: CONSTANT_POOL location { length: 4 } }
    operands { type: INT32 lifetime: CONSTANT_COPY location { length: 4 } }
    operands { type: TENSOR_FLOAT32 dimensions: [2] lifetime: SUBGRAPH_OUTPUT }
    operations { type: MUL inputs: [0, 1, 2] outputs: [3] }
    inputs: [0]
    outputs: [3]
  }
  operand_values: "\001\000\000\000"
  pools { data: "\000\000\000@" }
)";

void ExpectTheTextModel(const absl::StatusOr<Model>& model) {
  ASSERT_OK(model);
  ASSERT_OK(ValidateModel(*model));
  EXPECT_EQ(model->main.operations[0].type, OperationType::kMul);
  EXPECT_EQ(LoadAs<float>(ConstantData(*model, model->main.operands[1]), 0), 2);
  EXPECT_EQ(LoadAs<int32_t>(ConstantData(*model, model->main.operands[2]), 0), 1);
}

TEST(EnumerationsTest, AgreeWithTheHal) {
  ASSERT_EQ(std::ssize(NnapiOperations()), v1::OperationType_ARRAYSIZE);
  for (const OperationSpec& spec : NnapiOperations()) {
    EXPECT_EQ(v1::OperationType_Name(static_cast<v1::OperationType>(spec.type)), spec.name);
  }
  for (int code = 0; code < kCoreOperandTypeCount; ++code) {
    EXPECT_EQ(v1::OperandType_Name(code), Text(static_cast<OperandType>(code)));
  }
  for (int code = 0; code < v1::Operand::Lifetime_ARRAYSIZE; ++code) {
    EXPECT_EQ(v1::Operand::Lifetime_Name(code), Text(static_cast<OperandLifetime>(code)));
  }
}

TEST(ModelTextTest, ReadsAllThreeForms) {
  ExpectTheTextModel(ParseModelMessage(kTextModel));
  Model model = *ParseModelMessage(kTextModel);
  model.pools[0] = *Memory::CopyOf({model.pools[0]->data(), 4});
  v1::Model message;
  ASSERT_OK(Encode(model, {}, message));
  ExpectTheTextModel(ParseModelMessage(message.SerializeAsString()));
  std::string json;
  ASSERT_TRUE(google::protobuf::util::MessageToJsonString(message, &json).ok());
  ExpectTheTextModel(ParseModelMessage("\xef\xbb\xbf\r\n" + json + "\r\n"));
}

TEST(ModelTextTest, NamesWhatIsWrong) {
  EXPECT_TRUE(IsRefused(ParseModelMessage("main {\n  operandz {} }"), "line 2"));
  EXPECT_TRUE(IsRefused(ParseModelMessage(R"({"mane": {}})"), "mane"));
  EXPECT_TRUE(IsRefused(ParseModelMessage("\x0a\x10\x01"), "truncated"));
  EXPECT_TRUE(IsRefused(ParseModelMessage("{}"), "no main subgraph"));
  EXPECT_TRUE(IsRefused(ParseModelMessage("main {} format_version: 3"), "format version 3"));
  EXPECT_TRUE(IsRefused(ParseModelMessage("main {} pools { handle: 1 }"), "not a handle"));
}

TEST(CodecTest, EveryFieldOfAnOperandSurvives) {
  Model model = {.relax_float32_to_float16 = true, .extensions = {{"a.b", 7}}};
  model.referenced.emplace_back().operands = {
      {PerChannelTensor({2, -1}, {0.5, 2}, 1), OperandLifetime::kNoValue, {-1, 2, 3, 4}},
      {{static_cast<OperandType>(0x70001), {}, 0.25, -3, ExtensionData{std::byte{9}}}}};
  v1::Model message;
  ASSERT_OK(Encode(model, {}, message));
  ASSERT_OK_AND_ASSIGN(const Model decoded, Decode(message, {}));
  for (size_t i = 0; i < 2; ++i) {
    const Operand& sent = model.referenced[0].operands[i];
    const Operand& received = decoded.referenced.at(0).operands.at(i);
    EXPECT_EQ(static_cast<const OperandInfo&>(received), static_cast<const OperandInfo&>(sent));
    EXPECT_EQ(received.lifetime, sent.lifetime);
    EXPECT_EQ(received.location, sent.location);
  }
  EXPECT_TRUE(decoded.relax_float32_to_float16);
  EXPECT_EQ(decoded.extensions.at(0).name, "a.b");
}

TEST(CodecTest, AbsentOptionsTakeTheirDefaults) {
  const PrepareOptions prepare = DecodeOptions(v1::PrepareModelRequest());
  EXPECT_EQ(prepare.preference, Preference::kFastSingleAnswer);
  EXPECT_EQ(prepare.priority, Priority::kMedium);
  v1::ExecuteRequest execute;
  execute.set_deadline_ns(-1);
  execute.set_loop_timeout_ns(-1);
  EXPECT_EQ(DecodeOptions(execute).deadline, kNoDeadline);
  EXPECT_EQ(DecodeOptions(execute).loop_timeout, kDefaultLoopTimeout);
}

TEST(CodecTest, ZerosAreLimitedOverAllPools) {
  v1::Request request;
  request.add_pools()->set_zeros(kMaxMessageBytes);
  ASSERT_OK(Decode(request, {}));
  request.add_pools()->set_zeros(1);
  EXPECT_TRUE(Fails(Decode(request, {}), absl::StatusCode::kResourceExhausted, "pool 1"));
}

TEST(CodecTest, ADaemonCannotWriteOutsideAnOutput) {
  const Request request = {.outputs = {{.location = {.offset = 2, .length = 2}}},
                           .pools = {*Memory::CreatePrivate(8)}};
  v1::ExecuteResponse response;
  response.add_outputs()->set_data("abc");
  EXPECT_TRUE(Fails(Decode(response, request), absl::StatusCode::kInternal, "do not fit"));
  response.mutable_outputs(0)->set_data("ab");
  ASSERT_OK(Decode(response, request));
  const auto* pool = reinterpret_cast<const char*>(request.pools[0].memory->data());
  EXPECT_THAT(std::vector(pool, pool + 5), ElementsAre(0, 0, 'a', 'b', 0));
}

TEST(CodecTest, ADeadlineReachesAnotherMachineAsATimeout) {
  v1::ExecuteRequest message;
  EncodeDeadline(DeadlineAfter(std::chrono::hours(1)), /*same_clock=*/false, message);
  EXPECT_FALSE(message.has_deadline_ns());
  EXPECT_NEAR(message.timeout_ns() / 1e9, 3600, 60);
  EXPECT_NEAR(TimeUntil(DecodeDeadline(message)).count() / 1e9, 3600, 120);
  message.set_timeout_ns(INT64_MAX);
  EXPECT_EQ(DecodeDeadline(message), kNoDeadline);
  message.set_timeout_ns(-2);
  EXPECT_TRUE(IsRefused(ValidateOptions(DecodeOptions(message)), "negative"));
}

TEST(BurstRingTest, TrustsNeitherItsSizeNorAMessagesSize) {
  EXPECT_TRUE(IsRefused(BurstRing::In(**Memory::CreateShared(64)), "a ring must be 8192 to"));
  const auto memory = *Memory::CreateShared(BurstRing::kLeastBytes);
  ASSERT_OK_AND_ASSIGN(BurstRing ring, BurstRing::In(*memory));
  ring.requests.Post({.sequence = 1}, "hello");
  std::string body;
  ASSERT_OK(ring.requests.ReadBody(body));
  EXPECT_EQ(body, "hello");
  StoreAs<uint32_t>(memory->data(), 1, ring.requests.capacity() + 1);
  EXPECT_TRUE(IsRefused(ring.requests.ReadBody(body), "does not fit"));
}

TEST(AddressTest, SplitsHostAndPort) {
  EXPECT_EQ(SplitAddress("[::1]:80")->host, "::1");
  EXPECT_EQ(SplitAddress("example.org:080")->port, "80");
  for (const char* wrong : {"example.org", "/run/a.sock", ":80", "::1", "a:65536", "http://a:80"}) {
    EXPECT_TRUE(IsRefused(SplitAddress(wrong), "neither unix:PATH nor HOST:PORT")) << wrong;
  }
}

TEST(AddressTest, TakesBothFormsThatGrpcDoes) {
  EXPECT_EQ(*SocketPathOf("unix:run/a b.sock"), "run/a b.sock");
  EXPECT_EQ(*SocketPathOf("unix:///run/a.sock"), "/run/a.sock");
  EXPECT_TRUE(IsRefused(SocketPathOf("localhost:50051"), "unix:PATH"));
  EXPECT_TRUE(IsRefused(SocketPathOf("unix:"), "unix:PATH"));
}

TEST(HandoverTest, ADescriptorWithNoRoomIsExhaustionAndTheConnectionGoesOn) {
  int ends[2] = {};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  const UniqueFd sender(ends[0]);
  const UniqueFd receiver(ends[1]);
  v1::HandoverRequest request;
  request.mutable_add_file();
  for (int i = 0; i < 2; ++i) ASSERT_OK(SendFrame(sender.get(), request, STDERR_FILENO));

  rlimit usual = {};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none = {0, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  const absl::StatusOr<Attachment> lost = ReceiveFrame(receiver.get(), request);
  setrlimit(RLIMIT_NOFILE, &usual);
  ASSERT_OK(lost);
  EXPECT_TRUE(absl::IsResourceExhausted(lost->status)) << lost->status;
  EXPECT_TRUE(ReceiveFrame(receiver.get(), request).value().fd.valid());
}

}  // namespace
}  // namespace nnhal::proto

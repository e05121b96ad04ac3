#include "service/relay/call_gate.h"

#include <random>
#include <string>
#include <vector>

#include "nnhal/v1/device_service.pb.h"
#include "tests/support/status_matchers.h"

namespace nnhal::service {
namespace {

using http2::Frame;
using http2::Type;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int64_t kKibibyte = 1 << 10;

Policy QuotaOf64K() {
  Policy policy;
  policy.AddQuota("default", "memory=64K").IgnoreError();
  return policy;
}

std::string Prefix(uint32_t length) { return std::string(1, 0) + http2::Number(length); }
std::string Headers(uint32_t stream) {
  return Frame(Type::kHeaders, http2::kEndHeaders, stream, "");
}
std::string Data(uint32_t stream, std::string_view bytes) {
  return Frame(Type::kData, 0, stream, bytes);
}
std::string Reset(uint32_t stream) { return Frame(Type::kReset, 0, stream, http2::Number(8)); }
std::string Ping(uint8_t flags) { return Frame(Type::kPing, flags, 0, "12345678"); }
std::string Trailers(uint32_t stream) {
  return Frame(Type::kHeaders, http2::kEndHeaders | http2::kEndStream, stream, "");
}

// Empties `queue`.
std::vector<Type> TypesIn(std::string& queue) {
  std::vector<Type> types;
  for (std::string_view rest = queue; !rest.empty();) {
    const http2::Header header = http2::ParseHeader(rest);
    types.push_back(header.type);
    rest.remove_prefix(http2::kHeaderBytes + header.length);
  }
  queue.clear();
  return types;
}

class CallGateTest : public testing::Test {
 protected:
  CallGateTest() {
    Send(std::string(http2::kPreface));
    gate.FromServer(Frame(Type::kSettings, 0, 0, ""));
    gate.to_client().clear();
    gate.to_server().clear();
  }

  void Send(const std::string& bytes) {
    ASSERT_EQ(gate.FromClient(bytes, now).value(), bytes.size());
  }

  // Null if it is refused.
  std::shared_ptr<OpenCall> Open(uint32_t stream) {
    Send(Headers(stream));
    const std::string sent = std::exchange(gate.to_server(), {});
    return calls.Find(sent.substr(sent.size() - 32));
  }

  int64_t memory() const { return (*peer.account)[Resource::kMemory].used(); }

  Accounts accounts{QuotaOf64K(), Budget({.memory_bytes = 64 << 20})};
  const Peer peer = accounts.Identify("user:1", "");
  OpenCalls calls;
  CallGate gate{peer, calls};
  Deadline now = BootClock::now();
};

TEST_F(CallGateTest, ARequestIsChargedAtItsPrefixAndGoesPastGrpcToItsHandler) {
  v1::ReleaseRequest request;
  request.set_lease(std::string(5000, 'x'));
  const std::string bytes = Prefix(request.ByteSizeLong()) + request.SerializeAsString();
  const std::shared_ptr<OpenCall> call = Open(1);
  for (size_t i = 0; i + 1 < bytes.size(); ++i) {
    Send(Frame(Type::kData, http2::kPadded, 1, "\x02" + bytes.substr(i, 1) + "pp"));
    ASSERT_EQ(memory() > 5000, i >= 4);
  }
  EXPECT_THAT(gate.to_server(), IsEmpty());
  Send(Frame(Type::kData, http2::kEndStream, 1, "x"));
  EXPECT_EQ(gate.to_server(), Frame(Type::kData, http2::kEndStream, 1, Prefix(0)));

  v1::ReleaseRequest received;
  ASSERT_OK(call->Receive(received));
  EXPECT_EQ(received.lease(), request.lease());
  EXPECT_EQ(memory(), 0);
  EXPECT_TRUE(absl::IsOutOfRange(call->Receive(received).status()));
}

TEST_F(CallGateTest, ARefusalEndsOnlyItsOwnCallAndWaitsForTheEndOfGrpcsFrame) {
  const std::shared_ptr<OpenCall> first = Open(1);
  const std::shared_ptr<OpenCall> second = Open(3);
  const std::string reply = Data(1, "a reply");
  gate.FromServer(reply.substr(0, 12));
  Send(Data(1, Prefix(40 * kKibibyte)) + Data(3, Prefix(40 * kKibibyte)) + Data(3, "late"));
  gate.FromServer(reply.substr(12));
  EXPECT_THAT(gate.to_client(), testing::StartsWith(reply));
  EXPECT_THAT(gate.to_client(), HasSubstr("the request: the memory quota"));
  EXPECT_THAT(TypesIn(gate.to_client()),
              ElementsAre(Type::kData, Type::kWindowUpdate, Type::kHeaders, Type::kReset));
  EXPECT_THAT(TypesIn(gate.to_server()), ElementsAre(Type::kReset, Type::kPing));
  EXPECT_FALSE(first->cancellation().stop_requested());
  EXPECT_TRUE(second->cancellation().stop_requested());
}

TEST_F(CallGateTest, AReplyIsChargedUntilGrpcHasSentItOrDroppedIt) {
  v1::ReadPoolResponse reply;
  reply.set_data(std::string(10'000, 'x'));
  for (const uint32_t stream : {1, 3}) {
    ASSERT_OK(Open(stream)->ChargeReply(reply, (*peer.account)[Resource::kMemory]));
  }
  const int64_t of_one = memory() / 2;
  gate.FromServer(Trailers(1));
  EXPECT_EQ(memory(), of_one);
  Send(Ping(0) + Reset(3));
  EXPECT_THAT(TypesIn(gate.to_server()), ElementsAre(Type::kReset, Type::kPing));
  EXPECT_EQ(memory(), of_one);
  gate.FromServer(Ping(http2::kAck));
  EXPECT_EQ(memory(), 0);
  EXPECT_EQ(peer.account->all_threads.used(), 0);
}

TEST_F(CallGateTest, AnAccountWithNoThreadLeftHasOneCallAtATime) {
  std::vector<Charge> threads;
  for (auto next = peer.TakeThread(); next.ok(); next = peer.TakeThread()) {
    threads.push_back(*std::move(next));
  }
  EXPECT_NE(Open(1), nullptr);
  EXPECT_EQ(Open(3), nullptr);
  gate.FromServer(Trailers(1));
  EXPECT_NE(Open(5), nullptr);
}

TEST_F(CallGateTest, WasteIsPaced) {
  int handled = 0;
  while (gate.FromClient(Ping(0), now).value() > 0) {
    ++handled;
    gate.to_client().clear();
  }
  EXPECT_EQ(handled, 2001);
  now = gate.ReadyAt(now);
  Send(Ping(0));
}

TEST_F(CallGateTest, APingAndWindowUpdatesAfterEachReplyAreNoWaste) {
  const std::string update = Frame(Type::kWindowUpdate, 0, 0, http2::Number(5));
  for (uint32_t stream = 1; stream < 200; stream += 2) {
    Open(stream)->Finish(/*is_counted=*/true);
    gate.FromServer(Data(stream, Prefix(0)) + Trailers(stream));
    Send(Ping(0) + update);
  }
  EXPECT_EQ(peer.account->waste.Used(now), 0);
}

TEST_F(CallGateTest, ItWaitsForAHandlerThatIsBehindButNotForEver) {
  const std::shared_ptr<OpenCall> call = Open(1);
  const std::string next = Data(1, Prefix(0));
  while (gate.FromClient(next, now).value() > 0) continue;
  v1::ReleaseRequest request;
  ASSERT_OK(call->Receive(request));
  Send(next);
  EXPECT_GT(gate.ReadyAt(now), now);
  now += std::chrono::minutes(1);
  Send(next);
  EXPECT_THAT(gate.to_client(), HasSubstr("too many requests waiting"));
  EXPECT_EQ(memory(), 0);
}

TEST_F(CallGateTest, NamesWhatIsNotHttp2) {
  const std::string open = Frame(Type::kHeaders, 0, 1, "");
  const std::string long_part = Frame(Type::kContinuation, 0, 1, std::string(10'000, 'x'));
  const std::pair<std::string, const char*> kCases[] = {
      {Headers(2), "not new"},
      {Headers(1) + Headers(1), "not new"},
      {open + Ping(0), "out of order"},
      {long_part, "out of order"},
      {open + long_part + long_part, "too much metadata"},
      {Data(1, std::string(20'000, 'x')), "too large"},
      {Frame(Type::kData, http2::kPadded, 1, "\x01"), "too much padding"},
      {Trailers(1) + Data(1, ""), "after its end"}};
  for (const auto& [bytes, words] : kCases) {
    EXPECT_TRUE(
        IsRefused(CallGate(peer, calls).FromClient(Text(http2::kPreface, bytes), now), words));
  }
  EXPECT_TRUE(IsRefused(CallGate(peer, calls).FromClient("GET /", now), "no preface"));
}

TEST_F(CallGateTest, RandomFramesLeaveNothingCharged) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    CallGate other(peer, calls);
    std::string bytes = Text(http2::kPreface, Headers(1), Headers(3));
    for (int i = 0; i < 20; ++i) {
      const std::string payload = Prefix(random() % 3 * 4000) + std::string(random() % 5000, 0);
      bytes += Frame(static_cast<Type>(random() % 3 == 0 ? random() % 12 : 0), random() % 16 & 13,
                     random() % 6, payload.substr(0, random() % 6000));
    }
    other.FromClient(bytes, now += std::chrono::seconds(1)).IgnoreError();
  }
  EXPECT_EQ(memory(), 0);
  EXPECT_EQ(peer.account->overhead.used(), 0);
}

}  // namespace
}  // namespace nnhal::service

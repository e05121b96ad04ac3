// Sequences of calls on sound models, by gRPC's handlers and through a burst's ring.
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "inputs.pb.h"
#include "proto/burst_ring.h"
#include "proto/call_codec.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/session.h"

namespace nnhal::fuzz {
namespace {

using google::protobuf::Message;
using service::Handlers;

constexpr int kMostSteps = 32;

// A run of fixture 1, from pool 5 to pool 6.
constexpr std::string_view kRun = R"(model: 1 request {
  inputs { location { length: 8 } } outputs { location { pool_index: 1 length: 8 } }
  pools { handle: 5 } pools { handle: 6 } })";

// Of fixture 4, whose length the request gives.
constexpr std::string_view kOpenRun = R"(model: 4 measure_timing: true request {
  inputs { location { length: 12 } dimensions: 3 } outputs { location { offset: 16 length: 16 } }
  pools { handle: 6 } })";

// The same with nothing in it.
constexpr std::string_view kEmptyRun = R"(model: 4 request {
  inputs { dimensions: 0 is_exact: true } outputs { dimensions: 0 is_exact: true }
  pools { handle: 6 } })";

std::vector<std::string> CallSeeds() {
  return SeedsFromText<Calls>({
      Text("calls { execute { ", kEmptyRun, " } } calls { execute_fenced { run { ", kEmptyRun,
           " } } }"),
      R"(calls { prepare_model { device: "cpu" model {
           format_version: 2 extensions { name: "org.nnhal.built_in" prefix: 1 }
           main { operands { type: 0x10000 lifetime: SUBGRAPH_INPUT }
                  operands { type: 0x10000 lifetime: SUBGRAPH_OUTPUT }
                  operations { type: 0x11043 inputs: 0 outputs: 1 } inputs: 0 outputs: 1 } } } }
         calls { execute { model: 8 request {
           inputs { location { length: 8 } is_exact: true }
           outputs { location { offset: 8 length: 8 } } pools { handle: 6 } } } }
         calls { describe_model { model: 8 } })",  // The general NEG of an int64 of rank 0.
      Text("calls { execute { ", kRun, " } } calls { execute { profile: true ", kOpenRun, " } }"),
      R"(calls { execute { model: 3 request {
           inputs { location { length: 8 } } outputs { location { pool_index: 1 length: 8 } }
           pools { data: "\1\0\0\0\2\0\0\0" } pools { zeros: 8 } } } }
         calls { describe_model { model: 3 } })",
      Text("calls { create_execution { run { ", kRun, R"( } } } calls { execute { execution: 8 } }
         calls { release { handle: 5 } } calls { execute_fenced { run { execution: 8 } } })"),
      Text("calls { execute_fenced { run { ", kRun, " } } }",
           "calls { execute_fenced { wait_for: 8 duration_ns: 900000000 run { ", kRun, R"( } } }
         calls { wait_fence { fence: 9 } } calls { get_execution_info { fence: 9 } })"),
      R"(calls { create_pool { size: 32 } } calls { write_pool { pool: 8 offset: 4 data: "abcd" } }
         calls { read_pool { pool: 8 length: 32 } } calls { create_burst { model: 2 ring: 7 } })",
      R"(calls { allocate_buffer { device: "cpu" models: [1, 4]
           input_roles { probability: 1 } output_roles { model_index: 1 probability: 1 } } }
         calls { copy_to_buffer { buffer: 8 pool: 5 } }
         calls { execute { model: 1 request { inputs {} outputs { location { pool_index: 1 length: 8 } }
                                              pools { buffer: 8 } pools { handle: 6 } } } }
         calls { execute { model: 4 request {
           inputs { location { length: 8 } dimensions: 2 } outputs { location { pool_index: 1 } }
           pools { handle: 5 } pools { buffer: 8 } } } }
         calls { get_buffer_shape { buffer: 8 } } calls { copy_from_buffer { buffer: 8 pool: 5 } })",
  });
}

template <typename Request, typename Response>
bool CallIfItFits(Session& session, Session::Handler<Request, Response> handler,
                  const Message& request) {
  if (request.GetDescriptor() != Request::descriptor()) return false;
  const absl::StatusOr<Response> response =
      session.Call(handler, static_cast<const Request&>(request));
  if (response.ok()) session.Remember(*response);
  return response.ok();
}

bool MakeCall(Session& session, const Calls::Call& call) {
  service::Caller caller = session.NewCaller();
  const Handlers& handlers = Daemon::Get().handlers;
  if (call.has_write_pool()) {
    int parts = 2;
    const auto receive = [&](v1::WritePoolRequest& part) {
      part = call.write_pool();
      return parts-- > 0;
    };
    return handlers.WritePool(caller, receive).ok();
  }
  if (call.has_read_pool()) {
    return handlers.ReadPool(caller, call.read_pool(), [](const auto&) { return true; }).ok();
  }
  const auto* field = Calls::Call::descriptor()->FindFieldByNumber(call.request_case());
  if (field == nullptr) return false;
  const Message& request = Calls::Call::GetReflection()->GetMessage(call, field);
#define NNHAL_TRY(Name) \
  if (CallIfItFits(session, &Handlers::Name, request)) return true;
  NNHAL_UNARY_CALLS(NNHAL_TRY)
#undef NNHAL_TRY
  return false;
}

bool RunCalls(std::string_view input) {
  auto script = Parsed<Calls>(input);
  Session session;
  session.AddFixtures();
  bool all_succeed = true;
  for (int i = 0; i < std::min(script.calls_size(), kMostSteps); ++i) {
    session.Translate(*script.mutable_calls(i));
    all_succeed &= MakeCall(session, script.calls(i));
  }
  return all_succeed;
}

std::vector<std::string> RingSeeds() {
  return SeedsFromText<RingPosts>({
      Text("posts { request { memory_ids: 0 run { ", kEmptyRun, " } } } posts { repeats: true }"),
      Text("posts { request { memory_ids: 0 run { ", kOpenRun, " } } } posts { repeats: true }"),
      Text("posts { request { memory_ids: -1 run { ", kOpenRun, R"( } } }
            posts { repeats: true released_before: 5 } posts { request { release_memory: 3 } })"),
  });
}

bool RunRing(std::string_view input) {
  auto script = Parsed<RingPosts>(input);
  Session session;
  session.AddFixtures();
  v1::CreateBurstRequest create;
  create.set_model(4);
  create.set_ring(7);
  session.Translate(create);
  const std::shared_ptr<const Memory> memory =
      session.lease->Find<const Memory>(create.ring()).value();
  Require(session.Call(&Handlers::CreateBurst, create).ok(), "the burst is refused");
  proto::BurstRing ring = proto::BurstRing::In(*memory).value();

  bool all_succeed = true;
  for (int i = 0; i < std::min(script.posts_size(), kMostSteps); ++i) {
    RingPosts::Post& post = *script.mutable_posts(i);
    session.Translate(post);
    session.lease->Release(post.released_before()).IgnoreError();
    const std::string body = post.request().SerializeAsString().substr(0, ring.requests.capacity());
    // The old number first, so that the daemon reads nothing until the slot has been scribbled on.
    const auto seen = static_cast<uint32_t>(i);
    const int64_t deadline = post.has_deadline() ? post.deadline() : proto::kUnset;
    ring.requests.Post({seen, post.repeats(), deadline}, body);
    Scribble(post.scribble(), std::span(memory->data(), memory->size() / 2).subspan(4));
    reinterpret_cast<std::atomic<uint32_t>*>(memory->data())->store(seen + 1);
    syscall(SYS_futex, memory->data(), FUTEX_WAKE, 1, nullptr, nullptr, 0);

    const Deadline end = DeadlineAfter(std::chrono::seconds(20));
    while (!ring.replies.Sleep(seen, std::chrono::seconds(1))) {
      Require(!HasPassed(end), "the daemon neither replies nor closes the ring");
    }
    if (ring.replies.closed()) return false;
    std::string bytes;
    v1::BurstReply reply;
    Require(ring.replies.ReadBody(bytes).ok() && reply.ParseFromString(bytes),
            "the reply does not parse");
    all_succeed &= proto::DecodeStatus(reply.outcome()).ok();
  }
  return all_succeed;
}

}  // namespace

Target RequestTarget() { return {"request", CallSeeds, MutateAs<Calls>, RunCalls}; }
Target RingTarget() { return {"ring", RingSeeds, MutateAs<RingPosts>, RunRing}; }

}  // namespace nnhal::fuzz

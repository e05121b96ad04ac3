// What reaches the daemon through descriptors: the companion connection, and cache files.
#include <endian.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "proto/call_codec.h"
#include "proto/handover.h"
#include "service/rpc/companion.h"
#include "tests/fuzz/model_runs.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/session.h"

namespace nnhal::fuzz {
namespace {

using service::Handlers;

UniqueFd FileOf(std::string_view contents, int seals = 0) {
  UniqueFd file(memfd_create("fuzz", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  Require(write(file.get(), contents.data(), contents.size()) == std::ssize(contents) &&
              fcntl(file.get(), F_ADD_SEALS, seals) == 0,
          "cannot make a file");
  return file;
}

UniqueFd DescriptorOfKind(uint32_t kind) {
  const std::string page(4096, 0);
  switch (kind % 8) {
    case 1:
      return FileOf(page, F_SEAL_SHRINK);
    case 2:
      return Fence().Export().value();
    case 3:
      return FileOf(page);
    case 4:
      return FileOf(page, F_SEAL_SHRINK | F_SEAL_WRITE);
    case 5:
      return UniqueFd(eventfd(0, EFD_CLOEXEC));
    case 6:
      return UniqueFd(open("/dev/null", O_RDWR | O_CLOEXEC));
    case 7:
      return UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    default:
      return {};
  }
}

int64_t CountDescriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

std::vector<std::string> HandoverSeeds() {
  return SeedsFromText<Handovers>({R"(
    frames { request { hold_lease: "" } }
    frames { attachment: 1 request { add_pool { offset: 64 size: 128 protection: 3 } } }
    frames { attachment: 2 request { add_fence {} } }
    frames { attachment: 3 request { add_file {} } })"});
}

// Few and short enough that neither end waits for the other to read.
bool HandOver(Handovers script) {
  constexpr int kMostFrames = 12;
  constexpr size_t kMostBytes = 5000;
  const Session session;
  int ends[2] = {};
  Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "cannot make a socket");
  const UniqueFd client(ends[0]);
  UniqueFd daemon(ends[1]);
  proto::SendGreeting(client.get()).IgnoreError();
  const int count = std::min(script.frames_size(), kMostFrames);
  for (int i = 0; i < count; ++i) {
    Handovers::Frame& frame = *script.mutable_frames(i);
    if (frame.request().has_hold_lease() && frame.request().hold_lease().empty()) {
      frame.mutable_request()->set_hold_lease(session.lease_id);
    }
    if (!frame.raw().empty()) {
      send(client.get(), frame.raw().data(), std::min(frame.raw().size(), kMostBytes), 0);
    } else if (frame.request().ByteSizeLong() < kMostBytes) {
      proto::SendFrame(client.get(), frame.request(), DescriptorOfKind(frame.attachment()).get())
          .IgnoreError();
    }
  }
  shutdown(client.get(), SHUT_WR);
  service::ServeCompanion(daemon.get(), session.peer, Daemon::Get().leases);
  daemon = {};
  int accepted = 0;
  for (v1::HandoverReply reply; proto::ReceiveFrame(client.get(), reply).ok();) {
    accepted += proto::DecodeStatus(reply).ok() ? 1 : 0;
  }
  return accepted == count;
}

bool RunHandover(std::string_view input) {
  const int64_t before = CountDescriptors();
  const bool accepted = HandOver(Parsed<Handovers>(input));
  Require(CountDescriptors() <= before, "a descriptor was left open");
  return accepted;
}

constexpr size_t kHeaderBytes = 56;

// A request with the two files.
template <typename Request>
Request WithCache(const Session& session, const UniqueFd& model, const UniqueFd& data) {
  const auto add = [&](const UniqueFd& file) {
    auto copy = std::make_shared<service::CacheFile>(service::CacheFile{UniqueFd(dup(file.get()))});
    return session.lease->Add<const service::CacheFile>(std::move(copy)).value();
  };
  Request request;
  request.set_lease(session.lease_id);
  request.set_device("cpu");
  request.mutable_cache()->add_model(add(model));
  request.mutable_cache()->add_data(add(data));
  request.mutable_cache()->set_token(std::string(kCacheTokenBytes, 't'));
  return request;
}

// What the daemon itself saves, so that the seeds have its folded constants.
std::vector<std::string> CacheSeeds() {
  std::vector<std::string> seeds;
  for (const ModelRun& run : RunsOfTheSuite()) {
    if (run.model().main().operations_size() == 1 && run.model().referenced().empty()) continue;
    const Session session;
    const UniqueFd file = FileOf("");
    auto request = WithCache<v1::PrepareModelRequest>(session, file, FileOf(""));
    *request.mutable_model() = run.model();
    if (!session.Call(&Handlers::PrepareModel, request).ok()) continue;
    std::string saved(1 << 20, 0);
    saved.resize(std::max<ssize_t>(pread(file.get(), saved.data(), saved.size(), 0), 0));
    CacheContents contents;
    *contents.mutable_model() = Parsed<v1::CachedModel>(saved.substr(kHeaderBytes));
    seeds.push_back(contents.SerializeAsString());
  }
  return seeds;
}

// As docs/daemon.md has the format.
std::string SignedFile(const Session& session, const CacheContents& contents) {
  const DeviceInfo& device = Daemon::Get().devices.front()->info();
  const std::string salt(16, 's');
  const std::string body = contents.model().SerializeAsString();
  const uint64_t sizes[] = {htole64(body.size()), htole64(contents.data().size())};
  const std::string header =
      Text("NNHALMC2", salt, std::string_view(reinterpret_cast<const char*>(sizes), sizeof(sizes)));
  std::string context = header;
  for (const std::string& part :
       {std::string(kCacheTokenBytes, 't'), device.name, device.version, session.peer.name}) {
    context += Text(part.size(), ":", part);
  }
  return Text(header, Daemon::Get().key.Tag(context, {body, contents.data()}).value(), body);
}

bool RunCache(std::string_view input) {
  const auto contents = Parsed<CacheContents>(input);
  const Session session;
  const std::string sound = SignedFile(session, contents);
  std::string file = sound;
  Scribble(contents.scribble(), std::as_writable_bytes(std::span(file)));
  const auto request =
      WithCache<v1::PrepareModelFromCacheRequest>(session, FileOf(file), FileOf(contents.data()));
  const bool loads = session.Call(&Handlers::PrepareModelFromCache, request).ok();
  Require(!loads || file == sound, "a damaged cache is loaded");
  return loads;
}

}  // namespace

Target HandoverTarget() { return {"handover", HandoverSeeds, MutateAs<Handovers>, RunHandover}; }
Target CacheTarget() { return {"cache", CacheSeeds, MutateAs<CacheContents>, RunCache}; }

}  // namespace nnhal::fuzz

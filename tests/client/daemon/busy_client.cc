// Takes one of everything from the daemon at the given address, says so, and keeps it busy.
#include <iostream>

#include "client/client.h"
#include "tests/vts/protocol/models.h"

namespace nnhal {
namespace {

absl::Status KeepBusy(const std::string& address) {
  NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect({.targets = {address}}));
  const ValidatedModel chain = vts::Chain(OperationType::kAdd, 4, Float32Tensor({100'000}));
  NNHAL_ASSIGN_OR_RETURN(const CompiledModel large, client.Compile(chain));
  NNHAL_ASSIGN_OR_RETURN(const auto buffer, AllocateBuffer(std::vector<BufferUse>{{large}}));
  NNHAL_ASSIGN_OR_RETURN(Execution repeated, Execution::Create(large));
  for (int run = 0; run < 3; ++run) NNHAL_RETURN_IF_ERROR(repeated.Run().status());

  const auto never = std::make_shared<Fence>();
  NNHAL_ASSIGN_OR_RETURN(const auto waiting, repeated.Start({{never}}));
  NNHAL_ASSIGN_OR_RETURN(const CompiledModel endless, client.Compile(vts::EndlessLoop()));
  NNHAL_ASSIGN_OR_RETURN(Execution looping, Execution::Create(endless));
  NNHAL_ASSIGN_OR_RETURN(const auto running, looping.Start({}, {.loop_timeout = kMaxLoopTimeout}));
  NNHAL_ASSIGN_OR_RETURN(const UniqueFd exported, running->Export());
  std::cout << "busy\n" << std::flush;
  while (true) NNHAL_RETURN_IF_ERROR(repeated.Run().status());
}

}  // namespace
}  // namespace nnhal

int main(int argc, char** argv) {
  if (argc == 2) std::cout << nnhal::KeepBusy(argv[1]) << '\n';
  return 1;
}

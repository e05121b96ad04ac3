// cached MODEL FOLDER runs a model file on 1, 2, 3 and so on, and keeps its compilation in FOLDER.
// It uses what the manual describes without an example.
#include <nnhal/client/client.h>
#include <nnhal/client/daemon_status.h>
#include <nnhal/client/explanation.h>
#include <nnhal/client/extensions.h>
#include <nnhal/client/model_file.h>
#include <nnhal/hal/limits.h>
#include <nnhal/hal/model.h>

#include <iostream>
#include <numeric>

absl::Status Run(const char* path, const char* folder) {
  NNHAL_ASSIGN_OR_RETURN(const nnhal::LoadedModel loaded, nnhal::LoadModel(path));
  NNHAL_ASSIGN_OR_RETURN(const nnhal::Client client, nnhal::Client::Connect());
  nnhal::CompileOptions options;
  options.devices = {"cpu"};
  options.cache = {.path = folder, .token = "version 1 of the model"};
  NNHAL_ASSIGN_OR_RETURN(const nnhal::CompiledModel compiled,
                         client.Compile(loaded.model, options));

  NNHAL_ASSIGN_OR_RETURN(nnhal::Execution execution, nnhal::Execution::Create(compiled));
  const std::span<float> input = execution.input<float>(0);
  std::iota(input.begin(), input.end(), 1.0F);
  NNHAL_RETURN_IF_ERROR(execution.Run().status());
  std::cout << "output:";
  for (const float value : execution.output<float>(0)) std::cout << " " << value;

  NNHAL_ASSIGN_OR_RETURN(const nnhal::Explanation plan, client.Explain(loaded.model, options));
  std::cout << "\ndevice: " << plan.blocks[0].steps[0].device;
  NNHAL_ASSIGN_OR_RETURN(const auto daemons, nnhal::GetDaemonStatus());
  std::cout << "\nclients: " << daemons[0].client_count;
  NNHAL_ASSIGN_OR_RETURN(const int32_t lookup, nnhal::ExtensionCodeFor("com.example.npu", 0));
  std::cout << "\nextension: " << (lookup > 0xffff ? "yes" : "no") << "\n";
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 3 ? Run(argv[1], argv[2]) : absl::InvalidArgumentError("needs MODEL FOLDER");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}

// Serves the test backends, and the reference, at the addresses on the command line.
#include "driver/driver.h"
#include "service/daemon.h"
#include "tests/driver/discrete_backend.h"
#include "tests/driver/extended_backend.h"
#include "vendor/reference/reference_backend.h"

int main(int argc, char** argv) {
  const auto serve = [](std::shared_ptr<nnhal::Backend> backend) {
    return nnhal::driver::CreateDevice(std::move(backend), nnhal::reference::CreateBackend());
  };
  return nnhal::service::RunDaemon({.listen = {argv + 1, argv + argc}},
                                   {serve(std::make_shared<nnhal::DiscreteBackend>()),
                                    serve(std::make_shared<nnhal::ExtendedBackend>()),
                                    serve(nnhal::reference::CreateBackend())});
}

// Serves the discrete test backend at the addresses on the command line.
#include "driver/driver.h"
#include "service/daemon.h"
#include "tests/driver/discrete_backend.h"
#include "vendor/reference/reference_backend.h"

int main(int argc, char** argv) {
  return nnhal::service::RunDaemon(
      {.listen = {argv + 1, argv + argc}},
      {nnhal::driver::CreateDevice(std::make_shared<nnhal::DiscreteBackend>(),
                                   nnhal::reference::CreateBackend())});
}

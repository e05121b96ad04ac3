// A client holds no weights, and reads its file again for a new daemon.
#include <fstream>

#include "client/daemon_status.h"
#include "client/model_file.h"
#include "tests/client/daemon/process.h"

namespace nnhal {
namespace {

// y = x + `digit`, with the constant in a pool.
std::string Adding(int digit) {
  return Text(R"(main {
      operands { type: TENSOR_INT32 dimensions: 1 lifetime: SUBGRAPH_INPUT }
      operands { type: TENSOR_INT32 dimensions: 1 lifetime: CONSTANT_POOL location { length: 4 } }
      operands { type: INT32 lifetime: CONSTANT_COPY location { length: 4 } }
      operands { type: TENSOR_INT32 dimensions: 1 lifetime: SUBGRAPH_OUTPUT }
      operations { type: ADD inputs: [0, 1, 2] outputs: 3 }
      inputs: 0 outputs: 3
    }
    operand_values: "\0\0\0\0" pools { data: "\)",
              digit, R"(\0\0\0" })");
}

class ReloadTest : public DaemonTest {
 protected:
  ReloadTest() {
    std::ofstream(path) << Adding(1);
    Start();
  }

  static absl::StatusOr<int32_t> OnTen(const CompiledModel& model) {
    NNHAL_ASSIGN_OR_RETURN(const auto outputs,
                           model.Run({Array::Of(Int32Tensor({1}), std::vector<int32_t>{10})}));
    return outputs[0].values<int32_t>()[0];
  }

  void Restart(const Client& client) {
    const auto connection = client.devices()[0].link->Current().value();
    Start();
    WaitUntil([&] { return !connection->IsAlive(); }, "the client notices");
  }

  ClientStatus Status() const { return GetDaemonStatus({{address}}).value()[0].clients.at(0); }

  const std::filesystem::path path = folder / "adding.txtpb";
};

TEST_F(ReloadTest, NeitherEndKeepsThePoolsOfACompiledModel) {
  const Client client = Connect();
  auto loaded = std::make_unique<LoadedModel>(LoadModel(path).value());
  const std::weak_ptr<const Model> graph = loaded->model.shared();
  const std::weak_ptr<const Memory> pool = loaded->model->pools.at(0);
  ASSERT_OK_AND_ASSIGN(const CompiledModel compiled, client.Compile(loaded->model));
  EXPECT_EQ(Status().pool_bytes, 0);
  loaded = nullptr;
  EXPECT_TRUE(graph.expired() && pool.expired());
}

TEST_F(ReloadTest, ANewDaemonGetsTheSameModelOrNone) {
  const Client client = Connect();
  ASSERT_OK_AND_ASSIGN(const auto compiled, client.Compile(LoadModel(path).value().model));
  Restart(client);
  EXPECT_EQ(OnTen(compiled).value(), 11);
  EXPECT_EQ(Status().models.at(0).name, path);

  std::ofstream(path) << Adding(2);
  EXPECT_EQ(OnTen(compiled).value(), 11);
  Restart(client);
  EXPECT_TRUE(Fails(OnTen(compiled), absl::StatusCode::kInternal,
                    "adding.txtpb\": the file is needed again, but has been rewritten"));
  std::ofstream(path) << Adding(1);
  EXPECT_EQ(OnTen(compiled).value(), 11);
}

TEST_F(ReloadTest, ABuiltModelIsKeptByTheClientAlone) {
  const Client client = Connect();
  ASSERT_OK_AND_ASSIGN(const auto compiled,
                       client.Compile(vts::Chain(OperationType::kAdd, 2, Float32Tensor({100})),
                                      {.prepare = {.name = "chain"}}));
  EXPECT_EQ(Status().pool_bytes, 0);
  Restart(client);
  EXPECT_EQ(compiled.Run(Floats(std::vector<float>(100, 1))).value()[0].values<float>()[0], 3);
  EXPECT_EQ(Status().models.at(0).name, "chain");
}

}  // namespace
}  // namespace nnhal

#include "client/import/tflite/reader.h"

#include <gmock/gmock.h>

#include <fstream>
#include <iterator>
#include <random>

#include "client/import/tflite/lowering.h"
#include "client/import/tflite/schema_generated.h"

namespace nnhal::tflite {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Bytes = std::vector<char>;

Bytes Sample() {
  std::ifstream file(SAMPLE_MODEL, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

absl::StatusOr<std::vector<SourceGraph>> Read(const Bytes& file) {
  NNHAL_ASSIGN_OR_RETURN(SourceFile source, ReadSource(std::as_bytes(std::span(file))));
  return std::move(source.graphs);
}

absl::Status Import(const Bytes& file) {
  NNHAL_ASSIGN_OR_RETURN(const std::vector<SourceGraph> graphs, Read(file));
  return LowerModel(graphs).status();
}

// A file with one operator and one buffer, whose tensors are all the same table.
struct SmallFile {
  uint32_t version = 3;
  int8_t short_code = 0;
  int32_t code = 0;
  uint32_t code_index = 0;
  uint32_t buffer = 0;
  uint64_t buffer_offset = 0;
  uint64_t buffer_size = 0;
  size_t tensors = 1;
  size_t scales = 1;

  Bytes Encode() const {
    flatbuffers::FlatBufferBuilder out;
    const std::vector<float> ones(scales, 1);
    const std::vector tensor_list(
        tensors, schema::CreateTensorDirect(out, nullptr, 0, buffer, nullptr,
                                            schema::CreateQuantizationDirect(out, &ones)));
    const std::vector operators = {schema::CreateOperator(out, code_index)};
    const std::vector subgraphs = {
        schema::CreateSubgraphDirect(out, &tensor_list, nullptr, nullptr, &operators)};
    const std::vector codes = {schema::CreateOperatorCode(out, short_code, 0, code)};
    const std::vector buffers = {schema::CreateBuffer(out),
                                 schema::CreateBuffer(out, 0, buffer_offset, buffer_size)};
    schema::FinishModelBuffer(
        out, schema::CreateModelDirect(out, version, &codes, &subgraphs, &buffers));
    return {out.GetBufferPointer(), out.GetBufferPointer() + out.GetSize()};
  }
};

TEST(ReaderTest, ReadsTheSample) {
  const Bytes file = Sample();
  const SourceGraph graph = Read(file).value().front();
  std::vector<std::string> names;
  names.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) names.emplace_back(OperatorName(node));
  EXPECT_THAT(names, ElementsAre("CONV_2D", "CONV_2D", "MAX_POOL_2D", "CONV_2D", "RESHAPE",
                                 "FULLY_CONNECTED", "SOFTMAX"));
  const Node& first = graph.nodes[0];
  EXPECT_EQ(first.options.padding, Padding::kSame);
  EXPECT_EQ(first.options.stride_height, 2);
  EXPECT_EQ(first.options.activation, 1);
  const Tensor& filter = graph.tensors[first.inputs[1]];
  EXPECT_EQ(filter.type, TensorType::kInt8);
  EXPECT_THAT(filter.shape, ElementsAre(8, 5, 5, 1));
  EXPECT_EQ(filter.quantization.scales.size(), 8);
  EXPECT_EQ(filter.data.size(), 200);
  EXPECT_TRUE(Import(file).ok());
}

TEST(ReaderTest, TakesTheGreaterOfTheTwoOperatorCodes) {
  const auto name = [](const SmallFile& file) {
    return OperatorName(Read(file.Encode()).value()[0].nodes[0]);
  };
  EXPECT_EQ(name({.short_code = 25}), "SOFTMAX");
  EXPECT_EQ(name({.short_code = 127, .code = 150}), "GELU");
}

TEST(ReaderTest, FindsDataOutsideTheFlatBuffer) {
  Bytes file = SmallFile{.buffer = 1, .buffer_offset = 1000, .buffer_size = 24}.Encode();
  file.resize(1024);
  const std::span<const std::byte> data = Read(file).value()[0].tensors[0].data;
  EXPECT_EQ(static_cast<const void*>(data.data()), &file[1000]);
  EXPECT_EQ(data.size(), 24);
}

TEST(ReaderTest, NamesTheFault) {
  const std::pair<SmallFile, const char*> cases[] = {
      {{.version = 4}, "version must be 3, got 4"},
      {{.code_index = 1}, "node 0: there is no operator code 1 among 1"},
      {{.buffer = 2}, "tensor 0: there is no buffer 2 among 2"},
      {{.buffer_offset = 8, .buffer_size = UINT64_MAX}, "lie outside the file"},
      {{.tensors = 2000, .scales = 2000}, "expand to more than 32 times its size"},
  };
  for (const auto& [file, message] : cases) {
    EXPECT_THAT(std::string(Read(file.Encode()).status().message()), HasSubstr(message));
  }
}

TEST(ReaderTest, RefusesEveryTruncation) {
  const Bytes file = Sample();
  // The file ends with padding and a field that is not read.
  constexpr size_t kUnreadTail = 8;
  for (size_t size = 0; size < file.size(); ++size) {
    const absl::Status status = Import({file.begin(), file.begin() + size});
    if (size + kUnreadTail >= file.size()) continue;
    ASSERT_THAT(std::string(status.message()), HasSubstr("truncated")) << size;
  }
}

TEST(ReaderTest, SurvivesDamage) {
  const Bytes sample = Sample();
  constexpr int kTrials = 5000;
  constexpr char kTellingBytes[] = {0, 1, 2, 3, 4, 9, 0x7f, '\x80', '\xff'};
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    Bytes file = sample;
    for (int flips = 1 + trial % 8; flips > 0; --flips) {
      const char byte = trial % 3 == 0 ? static_cast<char>(random())
                                       : kTellingBytes[random() % std::size(kTellingBytes)];
      file[random() % file.size()] = byte;
    }
    const absl::Status status = Import(file);
    refused += status.ok() ? 0 : 1;
    ASSERT_EQ(status.message().find('\n'), std::string_view::npos) << status;
  }
  // Damage to a weight goes unnoticed, and damage to the structure does not.
  EXPECT_GT(refused, kTrials / 20);
  EXPECT_LT(refused, kTrials);
}

}  // namespace
}  // namespace nnhal::tflite

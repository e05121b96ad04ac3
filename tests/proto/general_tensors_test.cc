#include "proto/general_tensors.h"

#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include "hal/operations/built_in_types.h"
#include "proto/call_codec.h"
#include "proto/description_codec.h"
#include "proto/model_text.h"
#include "tests/support/status_matchers.h"

namespace nnhal::proto {
namespace {

constexpr int32_t kPrefix = 5;

Model ModelWith(const OperandInfo& info) {
  return {.main = {.operands = {{info}}},
          .extensions = {{std::string(kBuiltInExtension), kPrefix}}};
}

std::vector<std::string> FilesOf(const v1::Model& message) {
  std::vector<std::string> files = {message.SerializeAsString(), "", ""};
  EXPECT_TRUE(google::protobuf::TextFormat::PrintToString(message, &files[1]));
  EXPECT_TRUE(google::protobuf::util::MessageToJsonString(message, &files[2]).ok());
  return files;
}

TEST(GeneralTensorsTest, EachSurvivesEveryEncodingAndNeedsVersionTwo) {
  const struct {
    OperandInfo info;
    const char* words;
  } kCases[] = {
      {{.type = OperandType{ExtensionCode(kPrefix, 0)}, .dimensions = {2}}, "a TENSOR_INT64"},
      {Float32Tensor({}).WithExactShape({}), "a tensor of rank 0"},
      {Float32Tensor({}).WithExactShape({2, 0}), "an empty tensor"},
      {{.dimensions = {0, 3}, .size_names = {"batch", ""}}, "named sizes"},
      {{.extra_params = ChannelQuantization{{1, 2}, 1, {-3, 4}}}, "compressed weights"},
      {{.extra_params = ChannelQuantization{{1, 2}, 1, {}, 32}}, "compressed weights"},
  };
  for (const auto& [info, words] : kCases) {
    SCOPED_TRACE(words);
    v1::Model message;
    ASSERT_OK(Encode(ModelWith(info), {}, message));
    EXPECT_EQ(message.format_version(), 2);
    for (const std::string& file : FilesOf(message)) {
      ASSERT_OK_AND_ASSIGN(const Model model, ParseModelMessage(file));
      EXPECT_EQ(static_cast<const OperandInfo&>(model.main.operands.at(0)), info);
    }
    message.set_format_version(1);
    EXPECT_TRUE(IsRefused(Decode(message, {}), Text(words, " must have format_version 2, got 1")));
  }
}

TEST(GeneralTensorsTest, AnyOtherModelKeepsVersionOne) {
  for (const OperandInfo& info : {Float32Tensor({0, 2}), PerChannelTensor({2}, {1, 2}, 0),
                                  OperandInfo{OperandType{ExtensionCode(kPrefix + 1, 0)}}}) {
    v1::Model message;
    ASSERT_OK(Encode(ModelWith(info), {}, message));
    EXPECT_EQ(message.format_version(), 1);
  }
}

TEST(GeneralTensorsTest, OnlyTheLaterBuiltInOperationsNeedTheFeature) {
  const auto find = [](OperationType type) {
    return FindGeneralOperation({.referenced = {{.operations = {{type}}}}}).value_or("");
  };
  EXPECT_EQ(find(OperationType::kGather), "");
  EXPECT_EQ(find(OperationType{ExtensionCode(kPrefix, 20)}), "");
  EXPECT_EQ(find(built_in::kQuantizedSequenceLstm), "");
  EXPECT_EQ(find(built_in::General(OperationType::kAdd)), "");
  EXPECT_EQ(find(built_in::kCeil), "the built-in CEIL");
  EXPECT_EQ(find(built_in::General(OperationType::kGather)), "the built-in GATHER");
}

TEST(GeneralTensorsTest, AnExactArgumentSurvives) {
  const Request request = {.inputs = {{.dimensions = {0}}},
                           .outputs = {{}, {.dimensions = {1, 0}, .is_exact = true}}};
  EXPECT_EQ(FindGeneralArgument(request), "an empty tensor as output 1");
  EXPECT_EQ(FindGeneralArgument({.inputs = request.inputs}), std::nullopt);
  v1::Request message;
  ASSERT_OK(Encode(request, {}, message));
  EXPECT_TRUE(Decode(message, {}).value() == request);
}

TEST(GeneralTensorsTest, GroupsShapesAndTheGraphSurvive) {
  for (const std::optional<int32_t> group : {std::optional<int32_t>(), std::optional(0)}) {
    const OperationSupport sent = {.output_shapes = {{}, {0, 2}}, .group = group};
    v1::GetSupportedOperationsResponse::Verdict message;
    Encode(sent, message);
    ASSERT_TRUE(message.ParseFromString(message.SerializeAsString()));
    EXPECT_EQ(Decode(message).group, group);
    EXPECT_EQ(Decode(message).output_shapes, sent.output_shapes);
  }
  v1::DescribeModelResponse message;
  Encode(ModelDescription{.graph = "y = neg x"}, message);
  EXPECT_EQ(Decode(message).graph, "y = neg x");
}

}  // namespace
}  // namespace nnhal::proto

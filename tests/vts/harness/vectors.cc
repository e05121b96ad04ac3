#include "tests/vts/harness/vectors.h"

#include <zlib.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "hal/operations/table.h"

namespace nnhal::vts {
namespace {

// nlohmann::json reports a malformed case by throwing, so the helpers here do the same.
using Json = nlohmann::json;

constexpr std::string_view kSuffix = ".jsonl.gz";

OperandLifetime LifetimeNamed(const std::string& name) {
  if (name == "CONSTANT_REFERENCE") return OperandLifetime::kConstantPool;
  for (int32_t code = 0; code <= static_cast<int32_t>(OperandLifetime::kSubgraph); ++code) {
    if (Text(static_cast<OperandLifetime>(code)) == name) return static_cast<OperandLifetime>(code);
  }
  throw std::runtime_error(Text("unknown lifetime ", Quoted(name)));
}

TestOperand ParseOperand(const Json& json) {
  TestOperand operand;
  const std::optional<OperandType> type = OperandTypeNamed(json.at("type").get<std::string>());
  if (!type) throw std::runtime_error(Text("unknown type ", json.at("type")));
  operand.type = *type;
  for (const Json& size : json.at("dimensions")) operand.dimensions.push_back(size.get<int64_t>());
  if (const auto size = CheckedByteSize(operand.type, operand.dimensions); !size.ok()) {
    throw std::runtime_error(Text(size.status().message()));
  }
  operand.scale = json.at("scale");
  operand.zero_point = json.at("zero_point");
  if (operand.type == OperandType::kTensorQuant8SymmPerChannel) {
    operand.extra_params = ChannelQuantization{json.at("channel_scales"), json.at("channel_dim")};
  }
  operand.lifetime = LifetimeNamed(json.at("lifetime"));
  operand.ignored = json.value("ignored", false);
  if (operand.lifetime == OperandLifetime::kSubgraph) {
    operand.subgraph = json.at("data").at(0);
  } else if (json.contains("data")) {
    std::vector<double> values;
    for (const Json& value : json["data"]) {
      values.push_back(value.is_string() ? std::stod(value.get<std::string>())
                                         : value.get<double>());
    }
    operand.SetValues(values);
  }
  return operand;
}

TestSubgraph ParseSubgraph(const Json& json) {
  TestSubgraph graph;
  for (const Json& operand : json.at("operands")) graph.operands.push_back(ParseOperand(operand));
  const auto indexes = [&](const Json& list) {
    if (list.empty()) throw std::runtime_error("a list of operands is empty");
    for (const Json& index : list) {
      if (index.get<int64_t>() >= 0 && index.get<size_t>() < graph.operands.size()) continue;
      throw std::runtime_error(Text("there is no operand ", index));
    }
    return list.get<std::vector<int32_t>>();
  };
  for (const Json& operation : json.at("operations")) {
    const OperationSpec* spec = FindOperation(operation.at("type").get<std::string>());
    // An unknown operation fails its own case, and not the whole file.
    const OperationType type = spec != nullptr ? spec->type : OperationType{-1};
    graph.operations.push_back(
        {type, indexes(operation.at("inputs")), indexes(operation.at("outputs"))});
  }
  graph.inputs = indexes(json.at("inputs"));
  graph.outputs = indexes(json.at("outputs"));
  return graph;
}

TestCase ParseCase(const Json& json) {
  TestCase test = {.name = json.at("name"), .main = ParseSubgraph(json.at("main"))};
  for (const Json& graph : json.at("referenced")) test.referenced.push_back(ParseSubgraph(graph));
  test.relaxed = json.at("relaxed");
  if (json.at("expect_failure")) {
    // The format has one way for a loop to fail: by never ending.
    const bool loops = std::ranges::count(test.OperationTypes(), OperationType::kWhile) > 0;
    test.expectation = loops ? Expectation::kTimeout : Expectation::kFailure;
  }
  if (json.contains("multinomial_tolerance")) {
    test.multinomial_tolerance = json["multinomial_tolerance"].get<double>();
  }
  return test;
}

absl::StatusOr<std::string> Decompress(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (file == nullptr) return SystemError(path);
  std::string text;
  std::string block(1 << 16, '\0');
  for (int size = 0; (size = gzread(file.get(), block.data(), block.size())) > 0;) {
    text.append(block, 0, size);
  }
  int error = Z_OK;
  const char* message = gzerror(file.get(), &error);
  if (error != Z_OK) return InvalidArgument(message);
  return text;
}

}  // namespace

absl::StatusOr<std::vector<VectorFile>> FindVectorFiles(const std::string& folder) {
  std::vector<VectorFile> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    std::string name = entry.path().filename();
    if (!name.ends_with(kSuffix)) continue;
    name.resize(name.size() - kSuffix.size());
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    files.push_back({entry.path(), name});
  }
  if (error) return SystemError(folder, error.value());
  if (files.empty()) return InvalidArgument(folder, " holds no ", kSuffix, " file");
  std::ranges::sort(files, {}, &VectorFile::name);
  return files;
}

absl::StatusOr<std::vector<TestCase>> ReadVectors(const VectorFile& file) {
  NNHAL_ASSIGN_OR_RETURN(const std::string text, Decompress(file.path));
  std::vector<TestCase> cases;
  try {
    for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
      end = std::min(text.find('\n', begin), text.size());
      cases.push_back(ParseCase(Json::parse(text.data() + begin, text.data() + end)));
    }
  } catch (const std::exception& error) {
    return InvalidArgument(file.path, ", line ", cases.size() + 1, ": ", error.what());
  }
  if (cases.empty()) return InvalidArgument(file.path, " holds no case");
  return cases;
}

}  // namespace nnhal::vts

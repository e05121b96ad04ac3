#include "tests/vts/protocol/models.h"

#include <utility>

#include "client/model_builder.h"
#include "hal/model/elements.h"

namespace nnhal::vts {
namespace {

using enum OperationType;

constexpr Activation kPlain = Activation::kNone;

}  // namespace

ValidatedModel Doubler(const OperandInfo& info) {
  ModelBuilder builder;
  const OperandId x = builder.Input(info);
  builder.Output(builder.Apply(kAdd, {x, x, kPlain}, info));
  return builder.Build().value();
}

ValidatedModel SumAndDifference(const OperandInfo& info) {
  ModelBuilder builder;
  const OperandId a = builder.Input(info);
  const OperandId b = builder.Input(info);
  for (const OperationType type : {kAdd, kSub}) builder.Output(builder.Apply(type, {a, b, kPlain}));
  return builder.Build().value();
}

ValidatedModel Chain(OperationType type, int length, const OperandInfo& info) {
  // A quantized MUL needs an output scale above the product of the inputs'.
  OperandInfo constant = info;
  if (IsQuantized(info.type)) constant.scale = 0.5;
  const auto ones =
      PoolOf(Numbers(info.element_count(), IsQuantized(info.type) ? 2 : 1), info.type);
  ModelBuilder builder;
  const OperandId one = builder.BorrowedConstant(constant, std::span(ones->data(), ones->size()));
  OperandId x = builder.Input(info);
  for (int i = 0; i < length; ++i) x = builder.Apply(type, {x, one, kPlain}, info);
  builder.Output(x);
  return builder.Build().value();
}

ValidatedModel EndlessLoop() {
  const OperandInfo value = Float32Tensor({1});
  ModelBuilder test;
  const OperandId tested = test.Input(value);
  test.Output(test.Apply(kEqual, {tested, tested}));
  ModelBuilder body;
  body.Output(body.Apply(kNeg, {body.Input(value)}));
  ModelBuilder builder;
  builder.Output(builder.Apply(kWhile, {builder.Reference(std::move(test)),
                                        builder.Reference(std::move(body)), builder.Input(value)}));
  return builder.Build().value();
}

ValidatedModel TimesTen(int64_t count) {
  ModelBuilder builder;
  const OperandId table = builder.Constant<float>(Float32Tensor({4}), {0, 10, 20, 30});
  builder.Output(builder.Apply(kGather, {table, 0, builder.Input(Int32Tensor({count}))}));
  return builder.Build().value();
}

std::shared_ptr<Memory> PoolOf(const Numbers& values, OperandType type) {
  std::shared_ptr<Memory> pool =
      Memory::CreateShared(std::ssize(values) * ElementSize(type)).value();
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    StoreElement(ElementTypeOf(type), pool->data(), i, values[i]);
  }
  return pool;
}

Numbers ValuesIn(const Memory& pool, OperandType type) {
  Numbers values(pool.size() / ElementSize(type));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = LoadElement(ElementTypeOf(type), pool.data(), i);
  }
  return values;
}

Request RequestOn(const std::vector<RequestPool>& inputs, const std::vector<RequestPool>& outputs) {
  Request request;
  const auto add = [&request](const RequestPool& pool) {
    request.pools.push_back(pool);
    return RequestArgument{.location = {static_cast<int32_t>(request.pools.size() - 1), 0,
                                        pool.memory != nullptr ? pool.memory->size() : 0}};
  };
  for (const RequestPool& pool : inputs) request.inputs.push_back(add(pool));
  for (const RequestPool& pool : outputs) request.outputs.push_back(add(pool));
  return request;
}

}  // namespace nnhal::vts

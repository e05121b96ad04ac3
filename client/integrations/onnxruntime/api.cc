#include "client/integrations/onnxruntime/api.h"

#include <atomic>
#include <cstring>
#include <exception>
#include <string>

namespace nnhal::provider {
namespace {

std::atomic<const OrtApi*> bound_api = nullptr;
std::atomic<const char*> bound_version = nullptr;

OrtErrorCode CodeOf(const absl::Status& status) {
  if (absl::IsInvalidArgument(status) || absl::IsNotFound(status)) return ORT_INVALID_ARGUMENT;
  return absl::IsUnimplemented(status) ? ORT_NOT_IMPLEMENTED : ORT_EP_FAIL;
}

}  // namespace

OrtStatus* BindApi(const OrtApiBase& base) {
  const OrtApi* api = base.GetApi(kApiVersion);
  if (api == nullptr) {
    return base.GetApi(1)->CreateStatus(ORT_FAIL, "nnhal: needs ONNX Runtime 1.24 or later");
  }
  bound_api = api;
  bound_version = base.GetVersionString();
  return nullptr;
}

const OrtApi& Api() { return *bound_api; }

bool RuntimeIsOlderThan(const char* release) { return strverscmp(bound_version, release) < 0; }

absl::Status Check(OrtStatus* status) {
  if (status == nullptr) return absl::OkStatus();
  const Owned<OrtStatus> owned(status, Api().ReleaseStatus);
  return GeneralFailure("ONNX Runtime: ", Api().GetErrorMessage(status));
}

OrtStatus* Answer(absl::FunctionRef<absl::Status()> work) noexcept {
  try {
    const absl::Status status = work();
    if (status.ok()) return nullptr;
    return Api().CreateStatus(CodeOf(status), Text("nnhal: ", status.message()).c_str());
  } catch (const std::exception& error) {
    return Api().CreateStatus(ORT_RUNTIME_EXCEPTION, error.what());
  }
}

absl::StatusOr<Dimensions> ShapeOf(const OrtTensorTypeAndShapeInfo* info) {
  NNHAL_ASSIGN_OR_RETURN(const size_t rank, Get(Api().GetDimensionsCount, info));
  Dimensions shape(rank);
  NNHAL_RETURN_IF_ERROR(Check(Api().GetDimensions(info, shape.data(), rank)));
  return shape;
}

absl::StatusOr<TensorView> View(const OrtValue* tensor) {
  const OrtApi& api = Api();
  NNHAL_ASSIGN_OR_RETURN(OrtTensorTypeAndShapeInfo* const info,
                         Get(api.GetTensorTypeAndShape, tensor));
  const Owned<OrtTensorTypeAndShapeInfo> owned(info, api.ReleaseTensorTypeAndShapeInfo);
  TensorView view;
  NNHAL_RETURN_IF_ERROR(Check(api.GetTensorElementType(info, &view.type)));
  NNHAL_ASSIGN_OR_RETURN(view.shape, ShapeOf(info));
  if (view.type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) return view;
  NNHAL_ASSIGN_OR_RETURN(const size_t size, Get(api.GetTensorSizeInBytes, tensor));
  NNHAL_ASSIGN_OR_RETURN(const void* data, Get(api.GetTensorData, tensor));
  view.bytes = {static_cast<const std::byte*>(data), size};
  return view;
}

}  // namespace nnhal::provider

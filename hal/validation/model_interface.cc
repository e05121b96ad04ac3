#include "hal/validation/model_interface.h"

#include "hal/base/text.h"

namespace nnhal {

std::string ModelInterface::Label(Direction direction, size_t index) const {
  const std::string& name = operands(direction)[index].name;
  return Text(direction, " ", index, name.empty() ? "" : " " + Quoted(name));
}

}  // namespace nnhal

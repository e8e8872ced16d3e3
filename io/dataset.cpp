#include <weft/core/ops/creation.h>
#include <weft/core/tensor_impl.h>
#include <weft/io/dataset.h>
#include <weft/io/detail/collate.h>

namespace weft::detail {

Columns::Columns(TreeRef tree) {
  const std::vector<Field> fields = fields_of("TensorDataset", tree);
  for (const Field& field : fields) {
    if (field.tensor.rank() == 0) {
      fail("TensorDataset: ", field.name(), " is a scalar; each tensor needs one row per example");
    }
    if (const Field& first = fields.front(); field.tensor.shape(0) != first.tensor.shape(0)) {
      fail("TensorDataset: ", first.name(), " has ", first.tensor.shape(0), " rows, but ", field.name(),
           " has ", field.tensor.shape(0), "; each tensor needs one row per example");
    }
    tensors_.push_back(to(field.tensor, Device::cpu()));
  }
}

std::vector<Tensor> Columns::row(int64_t index) const {
  if (index < 0 || index >= rows()) {
    throw IndexError(concat("TensorDataset: there is no example ", index, " among ", rows()));
  }
  // Not by slicing, which would compile an op for each index.
  std::vector<Tensor> row;
  row.reserve(tensors_.size());
  for (const Tensor& column : tensors_) {
    const int64_t bytes = column.bytes() / rows();
    const auto* elements = static_cast<const std::byte*>(data_of("TensorDataset", column));
    row.push_back(
        from_bytes(column.shape().slice(1), column.dtype(), std::span(elements + index * bytes, bytes)));
  }
  return row;
}

}  // namespace weft::detail

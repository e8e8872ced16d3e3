#include <weft/core/ops/creation.h>
#include <weft/core/tensor_impl.h>
#include <weft/io/detail/collate.h>

#include <algorithm>
#include <cstring>

namespace weft::detail {
namespace {

class FieldCollector final : public Visitor {
 public:
  explicit FieldCollector(std::string_view who) : who_(who) {}

  std::vector<Field> take() { return std::move(fields_); }

  void tensor(const Tensor& tensor, const Path& path) override {
    const Field& field = fields_.emplace_back(Field{path.text(), tensor});
    if (!tensor.defined()) fail(who_, ": ", field.name(), " of an example is undefined; give it a value");
  }
  void integer(std::string_view what, int64_t /*value*/, const Path& path) override {
    // A map shows its keys right after its length, under its own path.
    if (what == "length") containers_.push_back(path.text());
    if (what == "value") refuse_unless_key(path);
  }
  void text(std::string_view /*value*/, const Path& path) override { refuse_unless_key(path); }
  void real(double /*value*/, const Path& path) override { refuse(path); }
  void variable(const Variable& /*variable*/, const Path& path) override { refuse(path); }
  void opaque(const StaticValue& /*value*/, const Path& path) override { refuse(path); }

 private:
  void refuse_unless_key(const Path& path) const {
    if (std::ranges::find(containers_, path.text()) == containers_.end()) refuse(path);
  }
  /// A batch could keep only one example's value.
  [[noreturn]] void refuse(const Path& path) const {
    fail(who_, ": \"", path.text(), "\" of an example is not a tensor, so it cannot be batched; ",
         "make it one, such as full({}, label)");
  }

  std::string_view who_;
  std::vector<Field> fields_;
  std::vector<std::string> containers_;
};

std::string quoted_paths(const std::vector<Field>& fields) {
  std::vector<std::string> paths;
  paths.reserve(fields.size());
  for (const Field& field : fields) paths.push_back(concat('"', field.path, '"'));
  return join(paths);
}

/// Copies dense elements of `shape` into the leading corner of an array of shape `room`.
void copy_into_corner(const std::byte* source, const Shape& shape, std::byte* destination, const Shape& room,
                      int64_t element_bytes) {
  if (shape.elements() == 0) return;
  if (shape.rank() <= 1 || shape.slice(1) == room.slice(1)) {
    std::memcpy(destination, source, shape.elements() * element_bytes);
    return;
  }
  const Shape row = shape.slice(1);
  const Shape row_room = room.slice(1);
  for (int64_t i = 0; i < shape[0]; ++i) {
    copy_into_corner(source + i * row.elements() * element_bytes, row,
                     destination + i * row_room.elements() * element_bytes, row_room, element_bytes);
  }
}

/// The shape that holds field number `column` of every example.
Shape common_shape(std::span<const std::vector<Field>> examples, std::span<const int64_t> indices,
                   size_t column, const io::FieldPadding* padding) {
  const Field& first = examples.front()[column];
  Shape room = first.tensor.shape();
  for (size_t row = 1; row < examples.size(); ++row) {
    const TensorType& type = type_of(examples[row][column].tensor);
    const bool can_pad = type.dtype == first.tensor.dtype() && type.shape.rank() == room.rank();
    if (!can_pad || (padding == nullptr && type.shape != room)) {
      fail("Loader: ", first.name(), " is ", type_of(first.tensor), " in example ", indices.front(), " but ",
           type, " in example ", indices[row], "; make them alike",
           can_pad ? concat(", or pad them with .padding = {{\"", first.path, "\"}}") : "");
    }
    for (int axis = 0; axis < room.rank(); ++axis) room[axis] = std::max(room[axis], type.shape[axis]);
  }
  if (padding != nullptr && room.rank() > 0 && room[0] % padding->multiple_of != 0) {
    room[0] += padding->multiple_of - room[0] % padding->multiple_of;
  }
  return room;
}

}  // namespace

std::string Field::name() const { return path.empty() ? "the tensor" : concat('"', path, '"'); }

std::vector<Field> fields_of(std::string_view who, TreeRef example) {
  FieldCollector collector(who);
  example.walk(collector);
  std::vector<Field> fields = collector.take();
  if (fields.empty()) fail(who, ": an example holds no tensor");
  return fields;
}

std::vector<Tensor> collate(std::span<const std::vector<Field>> examples, std::span<const int64_t> indices,
                            int64_t rows, std::span<const io::FieldPadding> padding) {
  const std::vector<Field>& first = examples.front();
  for (size_t row = 1; row < examples.size(); ++row) {
    if (!std::ranges::equal(examples[row], first, {}, &Field::path, &Field::path)) {
      fail("Loader: example ", indices.front(), " holds ", quoted_paths(first), ", but example ",
           indices[row], " holds ", quoted_paths(examples[row]), "; every example needs the same tensors");
    }
  }
  for (const io::FieldPadding& entry : padding) {
    if (std::ranges::find(first, entry.path, &Field::path) == first.end()) {
      fail("Loader: cannot pad \"", entry.path, "\", because an example holds only ", quoted_paths(first));
    }
  }

  std::vector<Tensor> stacked;
  for (size_t column = 0; column < first.size(); ++column) {
    const auto found = std::ranges::find(padding, first[column].path, &io::FieldPadding::path);
    const io::FieldPadding* filler = found == padding.end() ? nullptr : &*found;
    const Shape room = common_shape(examples, indices, column, filler);
    const Shape shape = Shape{rows}.followed_by(room);
    const DType dtype = first[column].tensor.dtype();
    stacked.push_back(from_bytes(shape, dtype, [&](std::span<std::byte> bytes) {
      if (filler != nullptr) full({shape.elements()}, filler->value, dtype).copy_bytes_to(bytes);
      for (int64_t row = 0; row < rows; ++row) {
        const Tensor tensor = to(examples[row][column].tensor, Device::cpu());
        copy_into_corner(static_cast<const std::byte*>(data_of("Loader", tensor)), tensor.shape(),
                         bytes.data() + row * room.elements() * size_of(dtype), room, size_of(dtype));
      }
    }));
  }
  return stacked;
}

}  // namespace weft::detail

#include <weft/core/tensor_impl.h>
#include <weft/io/detail/naming_file.h>
#include <weft/io/detail/safetensors_file.h>
#include <weft/models/pretrained/config_file.h>
#include <weft/models/pretrained/mapped_weights.h>

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>
#include <system_error>

namespace weft::detail {

/// Private, so that an optimizer's updates in place never reach the file.
class FileMapping {
 public:
  explicit FileMapping(const InputFile& file)
      : size_(file.size()),
        data_(
            mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.descriptor(), 0)) {
    if (data_ == MAP_FAILED) fail("it cannot be mapped: ", std::generic_category().message(errno));
  }
  FileMapping(const FileMapping&) = delete;
  FileMapping& operator=(const FileMapping&) = delete;
  ~FileMapping() { munmap(data_, size_); }

  std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  size_t size_;
  void* data_;
};

namespace {

class MappedBuffer final : public Buffer {
 public:
  explicit MappedBuffer(const MappedWeight& weight) : mapping_(weight.mapping), elements_(weight.elements) {}
  void* data() const override { return elements_; }

 private:
  std::shared_ptr<const FileMapping> mapping_;
  void* elements_;
};

/// Fills `to` [rows, columns] from the transpose of `from`, whose rows are `stride` elements apart and need
/// not be aligned. Square tiles keep both sides within the cache.
template <class Bits>
void copy_transposed(const std::byte* from, int64_t stride, int64_t rows, int64_t columns, Bits* to) {
  constexpr int64_t kTile = 64 / sizeof(Bits);
  for (int64_t left = 0; left < columns; left += kTile) {
    const int64_t right = std::min(left + kTile, columns);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = left; column < right; ++column) {
        std::memcpy(&to[row * columns + column], from + (column * stride + row) * sizeof(Bits), sizeof(Bits));
      }
    }
  }
}

Tensor read_transposed(const MappedWeight& weight, const WeightLayout& layout) {
  const auto& [name, type, shape, offset] = weight.stored;
  const int64_t rows = shape[1] / layout.parts;
  const Tensor result = allocate_tensor({{rows, shape[0]}, type.dtype}, Device::cpu());
  const auto copy = [&]<class Bits>(Bits /*width*/) {
    copy_transposed(weight.elements + layout.part * rows * sizeof(Bits), weight.stored.shape[1], rows,
                    result.shape(1), static_cast<Bits*>(data_of("from_pretrained", result)));
  };
  if (type.size == sizeof(uint16_t)) copy(uint16_t{});
  if (type.size == sizeof(uint32_t)) copy(uint32_t{});
  if (type.size == sizeof(uint64_t)) copy(uint64_t{});
  return result;
}

void map_file(const std::string& path, std::vector<MappedWeight>& weights) {
  naming_file("cannot read", path, [&] {
    const InputFile file(path);
    const SafetensorsReader reader(file);
    const auto mapping = std::make_shared<const FileMapping>(file);
    for (const StoredTensor& stored : reader.header().tensors) {
      weights.push_back({stored, mapping, mapping->data() + reader.data_start() + stored.offset});
    }
  });
}

std::vector<std::string> weight_files(const io::ModelFiles& files) {
  constexpr std::string_view kWhole = "model.safetensors";
  if (const auto whole = files.find(kWhole)) return {*whole};
  const auto index = files.find("model.safetensors.index.json");
  if (!index) {
    try {
      return {files.path(kWhole)};
    } catch (const io::HubUnavailable&) {
      throw;
    } catch (const Error& error) {
      fail(error.what(),
           ". Weights must be safetensors: to convert a pytorch_model.bin, load the model with ",
           "transformers and call save_pretrained");
    }
  }
  std::set<std::string> shards;
  for (const auto& [name, shard] :
       ConfigFile(*index).get("weight_map", std::map<std::string, std::string>())) {
    shards.insert(shard);
  }
  if (shards.empty()) fail("cannot read \"", *index, "\": it has no \"weight_map\" that lists the shards");
  std::vector<std::string> paths;
  paths.reserve(shards.size());
  for (const std::string& shard : shards) paths.push_back(files.path(shard));
  return paths;
}

}  // namespace

Tensor MappedWeight::read(const WeightLayout& layout) const {
  if (layout.transposed && stored.shape.rank() == 2) return read_transposed(*this, layout);

  const Shape shape = layout.parts > 1 ? stored.shape.with(0, stored.shape[0] / layout.parts) : stored.shape;
  const TensorType type{shape, stored.type.dtype};
  MappedWeight part = *this;
  part.elements += layout.part * type.bytes();
  if (reinterpret_cast<uintptr_t>(part.elements) % stored.type.size == 0) {
    return TensorAccess::make({type, Device::cpu(), std::make_shared<MappedBuffer>(part)});
  }
  // Early writers did not pad the header, which leaves every tensor of openai-community/gpt2 unaligned.
  const Tensor copy = allocate_tensor(type, Device::cpu());
  std::memcpy(data_of("from_pretrained", copy), part.elements, type.bytes());
  return copy;
}

Shape stored_shape(const Shape& shape, const WeightLayout& layout) {
  const Shape joined = layout.parts > 1 ? shape.with(0, shape[0] * layout.parts) : shape;
  return layout.transposed && joined.rank() == 2 ? Shape{joined[1], joined[0]} : joined;
}

std::vector<MappedWeight> map_weights(const io::ModelFiles& files) {
  std::vector<MappedWeight> weights;
  for (const std::string& path : weight_files(files)) map_file(path, weights);
  return weights;
}

}  // namespace weft::detail

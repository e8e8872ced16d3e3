#include <weft/core/hash.h>
#include <weft/graph/transforms/signature.h>

#include <algorithm>
#include <bit>

namespace weft::detail {
namespace {

template <class Old, class New>
std::string changed(std::string_view what, const Old& from, const New& to) {
  return concat(what, " changed from ", from, " to ", to);
}

int64_t device_word(Device device) {
  return int64_t{device.index()} << 8 | static_cast<int64_t>(device.kind());
}

}  // namespace

void AddressTable::clear() {
  size_ = 0;
  if (++epoch_ == 0) *this = {};
}

size_t AddressTable::slot_for(const void* address) const {
  Hasher hasher;
  hasher.add(reinterpret_cast<uintptr_t>(address));
  const size_t mask = slots_.size() - 1;
  size_t slot = hasher.value() & mask;
  while (slots_[slot].epoch == epoch_ && slots_[slot].address != address) slot = (slot + 1) & mask;
  return slot;
}

std::pair<int32_t, bool> AddressTable::insert(const void* address, int32_t number) {
  if (2 * size_ >= slots_.size()) {
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(4 * slots_.size()))) {
      if (old.epoch == epoch_) slots_[slot_for(old.address)] = old;
    }
  }
  Slot& slot = slots_[slot_for(address)];
  if (slot.epoch == epoch_) return {slot.number, false};
  slot = {address, number, epoch_};
  ++size_;
  return {number, true};
}

std::optional<int32_t> AddressTable::find(const void* address) const {
  const Slot& slot = slots_[slot_for(address)];
  return slot.epoch == epoch_ ? std::optional(slot.number) : std::nullopt;
}

void SignatureReader::read(std::span<const TreeRef> trees) {
  words_.clear();
  statics_.clear();
  inputs_.clear();
  modes_.clear();
  variables_.clear();
  flags_.clear();
  objects_.clear();
  for (tree_ = 0; tree_ < trees.size(); ++tree_) {
    if (trees[tree_].object != nullptr) trees[tree_].walk(*this);
  }
}

uint64_t SignatureReader::hash() const {
  // Weighted sums have no chain of multiplications to wait for, and this runs on every call.
  uint64_t sum = 0;
  uint64_t weight = 1;
  for (const int64_t word : words_) sum += static_cast<uint64_t>(word) * (weight += 0x9E3779B97F4A7C16ULL);
  return sum;
}

bool SignatureReader::matches(const Signature& signature) const {
  const auto equal = [](const StaticValue& now, const Signature::StaticCopy& then) {
    return now.equal(now.value, then.value.get());
  };
  return words_ == signature.words && std::ranges::equal(statics_, signature.statics, equal);
}

Signature SignatureReader::signature() const {
  Signature signature{.words = words_};
  for (const StaticValue& value : statics_)
    signature.statics.push_back({value.copy(value.value), value.equal});
  return signature;
}

std::optional<SignatureReader::Difference> SignatureReader::compare(std::span<const TreeRef> trees,
                                                                    const Signature& earlier) const {
  SignatureReader reader(purpose_);
  reader.earlier_ = &earlier;
  reader.read(trees);
  return std::move(reader.difference_);
}

// Up to the first difference both walks took the same course, so the earlier word means the same thing.
template <class Describe>
void SignatureReader::put(int64_t word, const Path& path, const Describe& describe) {
  if (earlier_ != nullptr && !difference_) [[unlikely]] {
    const int64_t before = earlier_->words.at(words_.size());
    if (before != word) difference_ = {tree_, path.text(), describe(before)};
  }
  words_.push_back(word);
}

void SignatureReader::put_identity(const void* address, std::string_view change, const Path& path) {
  put(reinterpret_cast<intptr_t>(address), path, [&](int64_t /*before*/) { return std::string(change); });
}

void SignatureReader::put_type(const Tensor& tensor, const Path& path) {
  const TensorImpl& impl = impl_of(tensor);
  const auto& [shape, dtype] = impl.type;
  put(device_word(impl.device) << 16 | shape.rank() << 8 | static_cast<int>(dtype), path,
      [&](int64_t before) {
        const auto old_dtype = static_cast<DType>(before & 0xFF);
        const int64_t old_rank = (before >> 8) & 0xFF;
        if (old_dtype != dtype) return changed("dtype", old_dtype, dtype);
        return old_rank != shape.rank() ? changed("rank", old_rank, shape.rank())
                                        : concat("device changed to ", impl.device);
      });
  for (int axis = 0; const int64_t size : shape) {
    put(size, path, [&](int64_t before) { return changed(concat("axis ", axis), before, size); });
    ++axis;
  }
}

void SignatureReader::variable(const Variable& variable, const Path& path) {
  VariableCell* cell = VariableAccess::cell(variable).get();
  if (purpose_ == Purpose::snapshot) put_identity(cell, "the variable was replaced", path);
  const auto [input, is_new] = variables_.insert(cell, static_cast<int32_t>(inputs_.size()));
  put(input, path, [](int64_t /*before*/) { return "what it is tied to changed"; });
  if (!is_new) return;
  inputs_.push_back({&cell->value, cell});
  put_type(cell->value, path);
}

void SignatureReader::tensor(const Tensor& tensor, const Path& path) {
  const bool defined = tensor.defined();
  if (purpose_ == Purpose::snapshot) {
    put_identity(defined ? &impl_of(tensor) : nullptr, "the tensor was replaced", path);
  }
  put(defined ? 1 : 0, path,
      [&](int64_t /*before*/) { return defined ? "it became defined" : "it became undefined"; });
  if (!defined) return;
  inputs_.push_back({&tensor, nullptr});
  put_type(tensor, path);
}

void SignatureReader::mode(const ModeFlag& flag, const Path& path) {
  ModeCell* cell = ModeAccess::cell(flag).get();
  const auto [position, is_new] = flags_.insert(cell, static_cast<int32_t>(modes_.size()));
  if (is_new) modes_.push_back(cell);
  put(position, path, [](int64_t /*before*/) { return "what its mode is shared with changed"; });
  if (purpose_ == Purpose::snapshot) {
    put_identity(cell, "the mode flag was replaced", path);
  } else {
    put(static_cast<int64_t>(cell->mode), path,
        [&](int64_t before) { return changed("mode", static_cast<Mode>(before), cell->mode); });
  }
}

void SignatureReader::integer(std::string_view what, int64_t value, const Path& path) {
  put(value, path, [&](int64_t before) { return changed(what, before, value); });
}

void SignatureReader::real(double value, const Path& path) {
  put(std::bit_cast<int64_t>(value), path,
      [&](int64_t before) { return changed("value", std::bit_cast<double>(before), value); });
}

void SignatureReader::text(std::string_view value, const Path& path) {
  const auto describe = [&](int64_t /*before*/) { return concat("text changed to \"", value, '"'); };
  put(std::ssize(value), path, describe);
  for (size_t start = 0; start < value.size(); start += sizeof(int64_t)) {
    uint64_t word = 0;
    for (const char letter : value.substr(start, sizeof word))
      word = word << 8 | static_cast<uint8_t>(letter);
    put(static_cast<int64_t>(word), path, describe);
  }
}

void SignatureReader::shared(const void* object, const Path& path) {
  const int32_t first_seen =
      object != nullptr ? objects_.insert(object, static_cast<int32_t>(words_.size())).first : -1;
  put(first_seen, path, [](int64_t /*before*/) { return "what the pointer shares changed"; });
}

void SignatureReader::opaque(const StaticValue& value, const Path& path) {
  // The comparison function stands for the type, which type erasure may hide from the words so far.
  put(reinterpret_cast<intptr_t>(value.equal), path, [](int64_t /*before*/) { return "its type changed"; });
  if (earlier_ != nullptr && !difference_ &&
      !value.equal(value.value, earlier_->statics.at(statics_.size()).value.get())) {
    difference_ = {tree_, path.text(), "the static value changed"};
  }
  statics_.push_back(value);
}

void SignatureReader::held_type(const std::type_info& type, const Path& path) {
  put(reinterpret_cast<intptr_t>(&type), path, [&](int64_t before) {
    return changed("type", name_of(*std::bit_cast<const std::type_info*>(before)), name_of(type));
  });
}

}  // namespace weft::detail

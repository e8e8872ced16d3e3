#pragma once

#include <weft/graph/module/cell.h>
#include <weft/graph/module/tree.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace weft::detail {

/// Numbers addresses in the order that they are first seen. Clearing it keeps its memory.
class AddressTable {
 public:
  void clear();
  /// The number of `address`, and whether it is new.
  std::pair<int32_t, bool> insert(const void* address, int32_t number);
  std::optional<int32_t> find(const void* address) const;

 private:
  struct Slot {
    const void* address = nullptr;
    int32_t number = 0;
    uint32_t epoch = 0;  // the slot is empty unless this is the table's
  };

  size_t slot_for(const void* address) const;

  std::vector<Slot> slots_ = std::vector<Slot>(64);
  size_t size_ = 0;
  uint32_t epoch_ = 1;
};

/// All that a trace can depend on in some trees, other than the elements of their tensors.
struct Signature {
  struct StaticCopy {
    std::shared_ptr<const void> value;
    bool (*equal)(const void* a, const void* b);
  };

  std::vector<int64_t> words;
  std::vector<StaticCopy> statics;
};

/// Walks trees for their signature and their leaves. Once it has seen trees as large, it allocates nothing.
class SignatureReader final : private Visitor {
 public:
  enum class Purpose : uint8_t {
    /// To tell whether a trace fits these trees.
    key,
    /// To tell whether a function changed these same trees: replacing a leaf counts, setting a mode does not.
    snapshot,
  };

  /// A variable, counted once however it is tied, or a plain tensor field.
  struct Input {
    const Tensor* tensor;
    VariableCell* cell;  // null for a plain field
  };

  explicit SignatureReader(Purpose purpose) : purpose_(purpose) {}

  /// Trees with a null object are passed over. What was read stays valid while the trees are unchanged.
  void read(std::span<const TreeRef> trees);

  uint64_t hash() const;
  bool matches(const Signature& signature) const;
  Signature signature() const;

  struct Difference {
    size_t tree;
    std::string path;
    std::string change;  // such as "axis 1 changed from 17 to 19"
  };
  /// The first thing in `trees` that differs from `earlier`, which trees of the same C++ types gave.
  std::optional<Difference> compare(std::span<const TreeRef> trees, const Signature& earlier) const;

  std::span<const Input> inputs() const { return inputs_; }
  std::span<ModeCell* const> modes() const { return modes_; }
  /// Which of `inputs()` is this variable.
  std::optional<int32_t> input_of(const VariableCell& cell) const { return variables_.find(&cell); }
  /// Which of `modes()` is this flag.
  std::optional<int32_t> position_of(const ModeCell& cell) const { return flags_.find(&cell); }

 private:
  void variable(const Variable& variable, const Path& path) override;
  void tensor(const Tensor& tensor, const Path& path) override;
  void mode(const ModeFlag& flag, const Path& path) override;
  void integer(std::string_view what, int64_t value, const Path& path) override;
  void real(double value, const Path& path) override;
  void text(std::string_view value, const Path& path) override;
  void shared(const void* object, const Path& path) override;
  void opaque(const StaticValue& value, const Path& path) override;
  void held_type(const std::type_info& type, const Path& path) override;

  void put_type(const Tensor& tensor, const Path& path);
  void put_identity(const void* address, std::string_view change, const Path& path);
  /// `describe(earlier_word)` is called only for the first difference in a comparison.
  template <class Describe>
  void put(int64_t word, const Path& path, const Describe& describe);

  Purpose purpose_;
  std::vector<int64_t> words_;
  std::vector<StaticValue> statics_;
  std::vector<Input> inputs_;
  std::vector<ModeCell*> modes_;
  AddressTable variables_;
  AddressTable flags_;
  AddressTable objects_;
  size_t tree_ = 0;
  const Signature* earlier_ = nullptr;
  std::optional<Difference> difference_;
};

}  // namespace weft::detail

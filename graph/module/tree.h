#pragma once

#include <weft/core/tensor.h>
#include <weft/graph/module/mode.h>
#include <weft/graph/module/variable.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

// The two things that are done to a user's type, walking it and rebuilding it, as interfaces.
// Templates only find the fields (reflect.h); what happens to them is compiled once, behind these.
namespace weft::detail {

struct ModuleAccess;

/// Where a walk is: a list that lives on the stack, so that nothing is allocated until a name is needed.
class Path {
 public:
  Path() = default;
  Path(const Path& parent, std::string_view name)
      : parent_(&parent), name_(name), depth_(parent.next_depth()) {}
  Path(const Path& parent, int64_t index) : parent_(&parent), index_(index), depth_(parent.next_depth()) {}

  /// Such as "blocks.2.attention.query.weight".
  std::string text() const;

 private:
  static constexpr int kMaxDepth = 256;

  int next_depth() const {
    if (depth_ == kMaxDepth) fail_too_deep();
    return depth_ + 1;
  }
  [[noreturn]] void fail_too_deep() const;

  const Path* parent_ = nullptr;
  std::string_view name_;  // null for an index
  int64_t index_ = 0;
  int depth_ = 0;
};

/// The contents of a `Static<T>`, with the means to keep a copy and compare with it later.
struct StaticValue {
  const void* value;
  std::shared_ptr<const void> (*copy)(const void* value);
  bool (*equal)(const void* a, const void* b);
};

/// Meets everything in a tree, in a fixed order. Two trees of one type that show a visitor the same things
/// behave alike.
class Visitor {
 public:
  virtual void variable(const Variable& /*variable*/, const Path& /*path*/) {}
  virtual void tensor(const Tensor& /*tensor*/, const Path& /*path*/) {}
  virtual void mode(const ModeFlag& /*flag*/, const Path& /*path*/) {}
  /// A plain field, or a fact about structure such as a vector's length; `what` says which.
  virtual void integer(std::string_view /*what*/, int64_t /*value*/, const Path& /*path*/) {}
  virtual void real(double /*value*/, const Path& /*path*/) {}
  virtual void text(std::string_view /*value*/, const Path& /*path*/) {}
  /// A `shared_ptr`'s object or null. An object is walked next, however often it has been already.
  virtual void shared(const void* /*object*/, const Path& /*path*/) {}
  virtual void opaque(const StaticValue& /*value*/, const Path& /*path*/) {}
  /// What a type-erased class holds, which is walked next.
  virtual void held_type(const std::type_info& type, const Path& path) {
    integer("type", reinterpret_cast<intptr_t>(&type), path);
  }
  /// A module whose fields have just been walked. Called only if `wants_modules`.
  virtual void module(const void* /*object*/, const std::type_info& /*type*/, const Path& /*path*/) {}

  /// Not virtual, because `jit` walks its arguments on every call and has no use for `module`.
  bool wants_modules = false;

 protected:
  ~Visitor() = default;
};

/// Such as "nn::Linear".
std::string name_of(const std::type_info& type);

/// Supplies the leaves of a copy of a tree, in the order that a `Visitor` meets them.
/// What is shared within the original is shared within the copy.
class Rebuilder {
 public:
  Rebuilder();
  Rebuilder(const Rebuilder&) = delete;
  Rebuilder& operator=(const Rebuilder&) = delete;
  virtual ~Rebuilder();

  /// The copy of a plain tensor field: by default the same tensor.
  virtual Tensor tensor(const Tensor& original) { return original; }
  virtual ModeFlag mode(const ModeFlag& original) { return ModeFlag(original.get()); }
  Tie variable(const Variable& original);
  /// Where the copy of the object behind a `shared_ptr` is remembered; null until it is made.
  /// Throws if it is still being made, as happens when the object contains itself.
  std::shared_ptr<void>& copy_of(const void* object, const std::type_info& type);

 protected:
  /// The variable that stands for `original` and all that are tied to it: by default a new one of equal
  /// value.
  virtual Tie first_copy(const Variable& original);

 private:
  struct Copies;
  Copies& copies();

  std::unique_ptr<Copies> copies_;
};

/// A borrowed tree of any type.
struct TreeRef {
  const void* object;
  void (*walk_object)(const void* object, Visitor& visitor, const Path& path);

  void walk(Visitor& visitor, const Path& path = {}) const { walk_object(object, visitor, path); }
};

/// The tree's plain tensor fields that are defined, in order.
std::vector<Tensor> tensors_of(TreeRef tree);

/// Rebuilds a tree with `tensors` in place of its `tensors_of`.
class TensorReplacer final : public Rebuilder {
 public:
  explicit TensorReplacer(std::span<const Tensor> tensors) : tensors_(tensors) {}
  Tensor tensor(const Tensor& original) override { return original.defined() ? tensors_[next_++] : original; }

 private:
  std::span<const Tensor> tensors_;
  size_t next_ = 0;
};

}  // namespace weft::detail

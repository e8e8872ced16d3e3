#pragma once

#include <weft/core/tensor_impl.h>
#include <weft/graph/module/mode.h>
#include <weft/graph/module/variable.h>

#include <atomic>
#include <memory>

// What lies behind variables and mode flags, and how transforms step in between.
namespace weft::detail {

/// The state that a compiled function may capture.
struct Cell {
  Cell();

  /// The trace that was staging when the cell was made, or 0. To that trace it is no capture.
  TraceId birthplace;
  /// Grows whenever a handle to it is moved or destroyed, after which a capture may reach another cell.
  std::atomic<uint64_t> generation = 0;

  void note_handle_change();
};

struct VariableCell : Cell {
  Tensor value;
  /// A compiled call failed while overwriting `value`, of which only the type still means anything.
  bool is_lost = false;

  /// `value`, unless it is lost.
  const Tensor& checked_value() const;
};

struct ModeCell : Cell {
  Mode mode = Mode::train;
};

using VariableCellPtr = std::shared_ptr<VariableCell>;
using ModeCellPtr = std::shared_ptr<ModeCell>;

struct VariableAccess {
  /// Throws if the variable was moved from.
  static const VariableCellPtr& cell(const Variable& variable) {
    if (!variable.cell_) fail_moved_from();
    return variable.cell_;
  }
  static bool refers_to(const Variable& variable, const VariableCell* cell) {
    return variable.cell_.get() == cell;
  }
  static Tie tie(VariableCellPtr cell) { return Tie(std::move(cell)); }
  static Tie make(Tensor value);
  [[noreturn]] static void fail_moved_from();
};

struct ModeAccess {
  static const ModeCellPtr& cell(const ModeFlag& flag) {
    if (!flag.cell_) VariableAccess::fail_moved_from();
    return flag.cell_;
  }
  static ModeFlag share(ModeCellPtr cell) {
    ModeFlag flag;
    flag.cell_ = std::move(cell);
    return flag;
  }
};

/// How many times this thread has overwritten a variable that an open trace only captured. Assignment
/// operators cannot throw, so transforms compare this before and after.
int64_t replaced_capture_count();

/// While it lives, this thread's reads and writes of cells go through it. Scopes nest, and by default pass
/// each access outward; past the outermost lies the cell itself. So a transform can substitute values without
/// touching cells that other threads are reading.
class CellScope {
 public:
  CellScope(const CellScope&) = delete;
  CellScope& operator=(const CellScope&) = delete;

  /// The innermost scope.
  static CellScope& current();

  virtual Tensor read(const VariableCellPtr& cell);
  virtual void write(const VariableCellPtr& cell, Tensor value);
  virtual Mode read_mode(const ModeCellPtr& cell);
  virtual void write_mode(const ModeCellPtr& cell, Mode mode);
  /// What a random stream hands out in place of `key`; `counter` is its position. vmap gives each lane its
  /// own.
  virtual Tensor vary_key(const VariableCellPtr& counter, const Tensor& key);
  /// The path of the variable that was read last, if a transform knows it.
  virtual std::string last_read_path();
  /// The innermost trace that gives variables stand-ins, or 0.
  virtual TraceId staging() const;

 protected:
  CellScope();
  ~CellScope();

 private:
  explicit CellScope(std::nullptr_t) : outer_(nullptr) {}

  CellScope* outer_;
};

}  // namespace weft::detail

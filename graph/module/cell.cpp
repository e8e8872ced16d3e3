#include <weft/graph/module/cell.h>

#include <utility>

namespace weft::detail {
namespace {
thread_local CellScope* innermost = nullptr;
}

Cell::Cell() : birthplace(CellScope::current().staging()) {}

void Cell::note_handle_change() {
  // Handles that come and go during a trace are the traced function's own temporaries.
  if (CellScope::current().staging() == 0) generation.fetch_add(1, std::memory_order_relaxed);
}

const Tensor& VariableCell::checked_value() const {
  if (is_lost) {
    fail("variable: this ", type_of(value), " variable was being overwritten when a compiled call failed; ",
         "assign to it or load a checkpoint before reading it");
  }
  return value;
}

Tie VariableAccess::make(Tensor value) {
  if (!value.defined()) TensorAccess::fail_undefined();
  auto cell = std::make_shared<VariableCell>();
  cell->value = std::move(value);
  return tie(std::move(cell));
}

void VariableAccess::fail_moved_from() {
  fail(
      "module: this variable or module was moved from; use clone to copy a module, or share() to tie a "
      "variable");
}

CellScope::CellScope() : outer_(&current()) { innermost = this; }

CellScope::~CellScope() { innermost = outer_; }

CellScope& CellScope::current() {
  static CellScope& outermost = *new CellScope(nullptr);  // never destroyed: static variables may outlive it
  return innermost != nullptr ? *innermost : outermost;
}

Tensor CellScope::read(const VariableCellPtr& cell) {
  return outer_ != nullptr ? outer_->read(cell) : cell->checked_value();
}

void CellScope::write(const VariableCellPtr& cell, Tensor value) {
  if (outer_ != nullptr) {
    outer_->write(cell, std::move(value));
  } else {
    cell->value = std::move(value);
    cell->is_lost = false;
  }
}

Mode CellScope::read_mode(const ModeCellPtr& cell) {
  return outer_ != nullptr ? outer_->read_mode(cell) : cell->mode;
}

void CellScope::write_mode(const ModeCellPtr& cell, Mode mode) {
  if (outer_ != nullptr) {
    outer_->write_mode(cell, mode);
  } else {
    cell->mode = mode;
  }
}

Tensor CellScope::vary_key(const VariableCellPtr& counter, const Tensor& key) {
  return outer_ != nullptr ? outer_->vary_key(counter, key) : key;
}

std::string CellScope::last_read_path() { return outer_ != nullptr ? outer_->last_read_path() : ""; }

TraceId CellScope::staging() const { return outer_ != nullptr ? outer_->staging() : 0; }

}  // namespace weft::detail

#include <weft/core/ir/trace.h>
#include <weft/graph/module/cell.h>

namespace weft {

using detail::CellScope;
using detail::VariableAccess;

namespace {
thread_local int64_t replaced_captures = 0;
}

int64_t detail::replaced_capture_count() { return replaced_captures; }

Variable::Variable(Tensor value) : Variable(VariableAccess::make(std::move(value))) {}

Variable::Variable(std::shared_ptr<detail::VariableCell> cell) : cell_(std::move(cell)) {}

Variable::Variable(Tie&& tie) : cell_(VariableAccess::cell(tie)) {}

Variable::Variable(Variable&& other) noexcept : cell_(std::move(other.cell_)) {
  if (cell_) cell_->note_handle_change();
}

Variable& Variable::operator=(Variable&& other) noexcept {
  const detail::TraceId staging = CellScope::current().staging();
  if (staging != 0 && cell_ && cell_->birthplace != staging) ++replaced_captures;
  Variable incoming(std::move(other));
  cell_.swap(incoming.cell_);
  return *this;
}

Variable::~Variable() {
  if (cell_) cell_->note_handle_change();
}

Tensor Variable::value() const { return CellScope::current().read(VariableAccess::cell(*this)); }

void Variable::assign(Tensor value) const {
  detail::Trace::require_in_scope("assign", value);
  CellScope::current().write(VariableAccess::cell(*this), std::move(value));
}

Tie Variable::share() const { return Tie(VariableAccess::cell(*this)); }

}  // namespace weft

#include <weft/graph/module/cell.h>

namespace weft {

std::string to_string(Mode mode) { return mode == Mode::train ? "train" : "eval"; }

ModeFlag::ModeFlag() : ModeFlag(Mode::train) {}

ModeFlag::ModeFlag(Mode mode) : cell_(std::make_shared<detail::ModeCell>()) { cell_->mode = mode; }

ModeFlag::ModeFlag(ModeFlag&& other) noexcept : cell_(std::move(other.cell_)) {
  if (cell_) cell_->note_handle_change();
}

ModeFlag& ModeFlag::operator=(ModeFlag&& other) noexcept {
  ModeFlag incoming(std::move(other));
  cell_.swap(incoming.cell_);
  return *this;
}

ModeFlag::~ModeFlag() {
  if (cell_) cell_->note_handle_change();
}

Mode ModeFlag::get() const { return detail::CellScope::current().read_mode(detail::ModeAccess::cell(*this)); }

}  // namespace weft

#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace weft {
namespace detail {
struct ModeCell;
struct ModeAccess;
}  // namespace detail

/// Whether layers such as dropout and batch normalization behave as in training.
enum class Mode : uint8_t { train, eval };

std::string to_string(Mode mode);

/// The field by which a module learns whether it is training. `set_mode` finds it, and a compiled function
/// follows it whether the module is an argument or a capture.
class ModeFlag {
 public:
  /// In `Mode::train`.
  ModeFlag();
  explicit ModeFlag(Mode mode);
  ModeFlag(ModeFlag&& other) noexcept;
  ModeFlag& operator=(ModeFlag&& other) noexcept;
  ~ModeFlag();

  Mode get() const;
  bool training() const { return get() == Mode::train; }

 private:
  friend struct detail::ModeAccess;

  std::shared_ptr<detail::ModeCell> cell_;
};

}  // namespace weft

#pragma once

#include <weft/core/tensor.h>

#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace weft::detail {

/// A pure function of tensors that is traced and fused once per distinct list of shapes and dtypes, however
/// often it is called. It keeps the tensors that its body captured, so it must not outlive the enclosing
/// trace.
class Subroutine {
 public:
  /// The body may read variables but not assign to them.
  using Body = std::function<std::vector<Tensor>(std::span<const Tensor> inputs)>;

  explicit Subroutine(Body body);
  Subroutine(const Subroutine&) = delete;
  Subroutine& operator=(const Subroutine&) = delete;
  ~Subroutine();

  std::vector<Tensor> operator()(std::span<const Tensor> inputs);

 private:
  struct Specialization;

  Body body_;
  std::vector<Specialization> specializations_;
};

}  // namespace weft::detail

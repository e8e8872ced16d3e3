#pragma once

#include <weft/graph/module/variable.h>
#include <weft/nn/initializers.h>

#include <optional>
#include <string_view>

// How layers make and read their parameters.
namespace weft::detail {

/// A parameter on the default device. Throws in the name of `layer` unless `dtype` is a float and
/// `initializer` gives what it was asked for.
Param make_param(std::string_view layer, const nn::Initializer& initializer, const Tensor& key,
                 const Shape& shape, DType dtype);

/// Undefined if there is no parameter, which is how ops are told to leave it out.
inline Tensor value_if_any(const std::optional<Param>& param) { return param ? param->value() : Tensor(); }

}  // namespace weft::detail

#pragma once

#include <weft/core/ir/op.h>

#include <array>
#include <span>

// Each family's source file defines its ops beside the public functions that emit them.
namespace weft::detail {

std::span<const OpDef> activation_ops();
std::span<const OpDef> arithmetic_ops();
std::span<const OpDef> attention_ops();
std::span<const OpDef> batch_norm_ops();
std::span<const OpDef> collective_ops();
std::span<const OpDef> control_ops();
std::span<const OpDef> convolution_ops();
std::span<const OpDef> cross_entropy_ops();
std::span<const OpDef> effect_ops();
std::span<const OpDef> gather_ops();
std::span<const OpDef> joining_ops();
std::span<const OpDef> linalg_ops();
std::span<const OpDef> logic_ops();
std::span<const OpDef> math_ops();
std::span<const OpDef> matmul_ops();
std::span<const OpDef> movement_ops();
std::span<const OpDef> normalization_ops();
std::span<const OpDef> pooling_ops();
std::span<const OpDef> random_ops();
std::span<const OpDef> reduction_ops();
std::span<const OpDef> slicing_ops();
std::span<const OpDef> sorting_ops();

inline constexpr std::array kFamilies{
    activation_ops,  arithmetic_ops,    attention_ops, batch_norm_ops, collective_ops,    control_ops,
    convolution_ops, cross_entropy_ops, effect_ops,    gather_ops,     joining_ops,       linalg_ops,
    logic_ops,       math_ops,          matmul_ops,    movement_ops,   normalization_ops, pooling_ops,
    random_ops,      reduction_ops,     slicing_ops,   sorting_ops,
};

}  // namespace weft::detail

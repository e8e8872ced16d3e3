#include <weft/backends/cuda/attention.h>
#include <weft/backends/cuda/collectives.h>
#include <weft/backends/cuda/control_flow.h>
#include <weft/backends/cuda/convolution.h>
#include <weft/backends/cuda/effects.h>
#include <weft/backends/cuda/indexing.h>
#include <weft/backends/cuda/launch.h>
#include <weft/backends/cuda/linalg.h>
#include <weft/backends/cuda/loops/loop.h>
#include <weft/backends/cuda/matmul.h>
#include <weft/backends/cuda/ordering.h>
#include <weft/backends/cuda/rows.h>
#include <weft/backends/cuda/vision.h>
#include <weft/core/error.h>

#include <numeric>

namespace weft::detail::cuda {

int64_t Target::alignment_of(const View& view) const {
  if (view.buffer == kCountingBuffer) return kVectorBytes;
  return std::gcd(alignments.at(view.buffer), view.offset * size_of(view.dtype));
}

bool claims(const OpDef& op, TypeSpan inputs) {
  switch (op.id) {
    case Op::call:
    case Op::softmax:
    case Op::softmax_backward:
    case Op::norm:
    case Op::norm_backward:
    case Op::cross_entropy:
    case Op::cross_entropy_backward:
    case Op::attention:
    case Op::attention_backward:
    case Op::batch_norm_backward: return true;
    case Op::max_pool_backward: return is_floating(inputs[0].dtype);
    // The kernel needs a wider type than its input's to take both moments in one pass.
    case Op::batch_norm: return inputs[0].dtype != DType::f64;
    default: return false;
  }
}

bool accepts(const OpDef& op, size_t position, const View& /*view*/) {
  switch (op.id) {
    case Op::matmul: return position < 2;
    case Op::attention:
    case Op::batch_norm:
    case Op::batch_norm_backward: return true;
    case Op::attention_backward: return position != 2;  // the saved logsumexp
    default: return false;
  }
}

Launch prepare(const Step& step, const Target& target) {
  if (step.kernel) return prepare_loop(step, target);
  if (step.op->kind == OpKind::collective) return prepare_collective(step, target);
  switch (step.op->id) {
    case Op::matmul: return prepare_matmul(step, target);
    case Op::conv:
    case Op::conv_data_gradient:
    case Op::conv_weight_gradient: return prepare_convolution(step, target);
    case Op::gather: return prepare_gather(step, target);
    case Op::scatter_add:
    case Op::scatter: return prepare_scatter(step, target);
    case Op::check_indices: return prepare_check_indices(step, target);
    case Op::cumsum: return prepare_cumsum(step, target);
    case Op::argsort: return prepare_argsort(step, target);
    case Op::eigh:
    case Op::qr:
    case Op::svd:
    case Op::cholesky:
    case Op::solve:
    case Op::triangular_solve: return prepare_linalg(step, target);
    case Op::print: return prepare_print(step, target);
    case Op::check_nan: return prepare_check_nan(step, target);
    case Op::cond: return prepare_cond(step, target);
    case Op::while_loop: return prepare_while(step, target);
    case Op::scan: return prepare_scan(step, target);
    case Op::softmax:
    case Op::softmax_backward: return prepare_softmax(step, target);
    case Op::norm: return prepare_norm(step, target);
    case Op::norm_backward: return prepare_norm_backward(step, target);
    case Op::cross_entropy: return prepare_cross_entropy(step, target);
    case Op::cross_entropy_backward: return prepare_cross_entropy_backward(step, target);
    case Op::attention:
    case Op::attention_backward: return prepare_attention(step, target);
    case Op::max_pool_backward: return prepare_max_pool_backward(step, target);
    case Op::batch_norm: return prepare_batch_norm(step, target);
    case Op::batch_norm_backward: return prepare_batch_norm_backward(step, target);
    default: fail("cuda: there is no kernel for ", step.op->name);
  }
}

}  // namespace weft::detail::cuda

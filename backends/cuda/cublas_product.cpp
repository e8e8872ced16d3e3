#include <weft/backends/cuda/cublas_product.h>
#include <weft/backends/cuda/data_type.h>
#include <weft/backends/cuda/vendor.h>
#include <weft/core/hash.h>
#include <weft/core/lru_cache.h>

#include <algorithm>
#include <numeric>

// cuBLAS is column-major, so it sees each of our matrices transposed: to^T = b^T a^T is what it is asked for.
namespace weft::detail::cuda {
namespace {

constexpr uint64_t kMostWorkspaceBytes = 32 << 20;
constexpr size_t kCachedProducts = 1024;

/// Owns one of cuBLASLt's descriptors.
template <class Handle, auto Destroy>
using Owned =
    std::unique_ptr<std::remove_pointer_t<Handle>, decltype([](Handle handle) { Destroy(handle); })>;

template <class Set, class Handle, class Name, class Value>
void set(Set setter, const Handle& handle, Name name, const Value& value) {
  check(setter(handle.get(), name, &value, sizeof(value)), "setting a cuBLASLt attribute");
}

bool lies_along(const View& view, int inner, int outer) {
  return view.is_contiguous(inner) && (view.shape[outer] <= 1 || view.strides[outer] >= view.shape[inner]);
}

/// An operand as cuBLAS sees it.
struct Matrices {
  DType dtype;
  bool is_transposed;
  int64_t batch, rows, columns, leading, batch_stride;
  int64_t alignment;  // of every column of every matrix, in bytes

  Matrices(const View& view, const Target& target)
      : dtype(view.dtype),
        is_transposed(!lies_along(view, 2, 1)),
        batch(view.shape[0]),
        rows(view.shape[is_transposed ? 1 : 2]),
        columns(view.shape[is_transposed ? 2 : 1]),
        leading(columns > 1 ? view.strides[is_transposed ? 2 : 1] : rows),
        batch_stride(batch > 1 ? view.strides[0] : 0),
        alignment(std::gcd(target.alignment_of(view), std::gcd(leading, batch_stride) * size_of(dtype))) {}

  bool operator==(const Matrices&) const = default;
};

struct Problem {
  std::array<Matrices, 3> matrices;  // cuBLAS's A, B and D
  bool has_bias;
  bool tf32;

  bool operator==(const Problem&) const = default;
};

class Product {
 public:
  Product(const Problem& problem, cublasLtHandle_t handle) : problem_(problem), handle_(handle) {
    describe_operation();
    for (size_t i = 0; i < layouts_.size(); ++i) describe_layout(i);
    choose_algorithm();
  }

  const Problem& problem() const { return problem_; }
  bool is_supported() const { return choices_ > 0; }
  int64_t workspace_bytes() const { return static_cast<int64_t>(choice_.workspaceSize); }

  void queue(const Call& call) {
    if (problem_.has_bias) set_operation(CUBLASLT_MATMUL_DESC_BIAS_POINTER, call.at(3));
    static constexpr std::array kDoubles{1.0, 0.0};
    static constexpr std::array kFloats{1.0F, 0.0F};
    const auto factor = [&](size_t i) -> const void* {
      if (is_f64()) return &kDoubles.at(i);
      return &kFloats.at(i);
    };
    const auto& [a, b, d] = layouts_;
    WEFT_CUDA_CALL(cublasLtMatmul, handle_, operation_.get(), factor(0), call.at(1), a.get(), call.at(0),
                   b.get(), factor(1), call.at(2), d.get(), call.at(2), d.get(), &choice_.algo,
                   call.workspace, choice_.workspaceSize, call.stream);
  }

 private:
  bool is_f64() const { return problem_.matrices[0].dtype == DType::f64; }

  template <class Value>
  void set_operation(cublasLtMatmulDescAttributes_t name, const Value& value) {
    set(cublasLtMatmulDescSetAttribute, operation_, name, value);
  }

  void describe_operation() {
    const cublasComputeType_t narrow = problem_.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    cublasLtMatmulDesc_t made = nullptr;
    check(cublasLtMatmulDescCreate(&made, is_f64() ? CUBLAS_COMPUTE_64F : narrow,
                                   is_f64() ? CUDA_R_64F : CUDA_R_32F),
          "cublasLtMatmulDescCreate");
    operation_.reset(made);
    set_operation(CUBLASLT_MATMUL_DESC_TRANSA,
                  problem_.matrices[0].is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set_operation(CUBLASLT_MATMUL_DESC_TRANSB,
                  problem_.matrices[1].is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (problem_.has_bias) set_operation(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  }

  void describe_layout(size_t i) {
    const Matrices& matrices = problem_.matrices.at(i);
    cublasLtMatrixLayout_t made = nullptr;
    check(cublasLtMatrixLayoutCreate(&made, data_type(matrices.dtype), matrices.rows, matrices.columns,
                                     matrices.leading),
          "cublasLtMatrixLayoutCreate");
    layouts_.at(i).reset(made);
    set(cublasLtMatrixLayoutSetAttribute, layouts_.at(i), CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
        static_cast<int32_t>(matrices.batch));
    set(cublasLtMatrixLayoutSetAttribute, layouts_.at(i), CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
        matrices.batch_stride);
  }

  void choose_algorithm() {
    cublasLtMatmulPreference_t made = nullptr;
    check(cublasLtMatmulPreferenceCreate(&made), "cublasLtMatmulPreferenceCreate");
    const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference(made);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      set(cublasLtMatmulPreferenceSetAttribute, preference, name, value);
    };
    const auto alignment = [&](size_t i) { return static_cast<uint32_t>(problem_.matrices.at(i).alignment); };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspaceBytes);
    // The other ways of splitting k keep their partial sums in the output's dtype, which may be 16 bits.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(0));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(1));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(2));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(2));
    const auto& [a, b, d] = layouts_;
    const cublasStatus_t status =
        vendor().cublasLtMatmulAlgoGetHeuristic(handle_, operation_.get(), a.get(), b.get(), d.get(), d.get(),
                                                preference.get(), 1, &choice_, &choices_);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status, "cublasLtMatmulAlgoGetHeuristic");
  }

  Problem problem_;
  cublasLtHandle_t handle_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
  std::array<Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>, 3> layouts_;
  cublasLtMatmulHeuristicResult_t choice_{};
  int choices_ = 0;
};

/// A model repeats a few products many times.
class Products {
 public:
  explicit Products(Gpu& /*gpu*/) { WEFT_CUDA_CALL(cublasLtCreate, &handle_); }

  std::shared_ptr<Product> find(const Problem& problem) {
    Hasher hasher;
    for (const Matrices& each : problem.matrices)
      hasher.add_all(std::array{each.batch, each.rows, each.columns});
    const auto* known =
        cache_.find(hasher.value(), [&](const auto& entry) { return entry->problem() == problem; });
    return known != nullptr ? *known
                            : cache_.insert(hasher.value(), std::make_shared<Product>(problem, handle_));
  }

 private:
  cublasLtHandle_t handle_ = nullptr;
  LruCache<std::shared_ptr<Product>> cache_{kCachedProducts};
};

}  // namespace

bool is_plain_matrix(const View& view) {
  return (lies_along(view, -1, -2) || lies_along(view, -2, -1)) && std::ranges::min(view.strides) >= 0;
}

std::optional<Launch> prepare_product(const View& a, const View& b, const View& to, const View* bias,
                                      const Target& target) {
  // cuBLASLt cannot be told of a bias's alignment.
  if (bias != nullptr && target.alignment_of(*bias) < kVectorBytes) return std::nullopt;
  const auto product =
      target.gpu.service<Products>().find({.matrices = {{{b, target}, {a, target}, {to, target}}},
                                           .has_bias = bias != nullptr,
                                           .tf32 = target.options.tf32 && a.dtype == DType::f32});
  if (!product->is_supported()) return std::nullopt;
  return Launch{[product](const Call& call) { product->queue(call); }, product->workspace_bytes()};
}

}  // namespace weft::detail::cuda

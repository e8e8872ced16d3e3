#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cuda/double/handles.h"
#include "backends/cuda/double/matrix.h"
#include "backends/cuda/double/memory.h"
#include "backends/cuda/double/numbers.h"
#include "backends/cuda/double/parts.h"
#include "backends/cuda/double/stream.h"

// The descriptors are cuBLASLt's own, which need no GPU.
namespace weft::test::gpu {
namespace {

constexpr uint64_t kWantedWorkspaceBytes = 1024;
constexpr int64_t kWorkspaceAlignment = 256;

struct Library {
  Handles<cublasLtHandle_t, bool> handles{"cuBLASLt handle"};
};

Library& library = lasting<Library>();

template <class Value, class Getter, class Descriptor, class Name>
Value attribute(Getter get, Descriptor descriptor, Name name) {
  Value value;
  size_t written = 0;
  require(get(descriptor, name, &value, sizeof(value), &written) == CUBLAS_STATUS_SUCCESS, "attribute ",
          static_cast<int>(name), " of a descriptor cannot be read");
  return value;
}

struct Operand {
  DeviceMatrix first;
  int64_t count;
  int64_t stride;

  static Operand of(std::string_view name, cublasLtMatrixLayout_t layout, const void* address) {
    const auto get = cublasLtMatrixLayoutGetAttribute;
    require(attribute<int32_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_ORDER) == CUBLASLT_ORDER_COL, name,
            " is not column-major");
    const Operand operand{{name, dtype_for(attribute<cudaDataType>(get, layout, CUBLASLT_MATRIX_LAYOUT_TYPE)),
                           address, attribute<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_ROWS),
                           attribute<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_COLS),
                           attribute<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_LD)},
                          attribute<int32_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT),
                          attribute<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)};
    operand.first.require_valid_shape();
    require(operand.first.bytes() > 0 && operand.count > 0, name, " is empty");
    return operand;
  }

  DeviceMatrix operator[](int64_t index) const {
    DeviceMatrix matrix = first;
    matrix.address = static_cast<const std::byte*>(first.address) + index * stride * size_of(first.dtype);
    return matrix;
  }

  int64_t column_bytes() const { return first.rows * size_of(first.dtype); }

  /// Where each column of each matrix starts, in ascending order.
  std::vector<const std::byte*> columns() const {
    std::vector<const std::byte*> starts;
    for (int64_t index = 0; index < count; ++index) {
      const auto* const start = static_cast<const std::byte*>((*this)[index].address);
      for (int64_t j = 0; j < first.columns; ++j)
        starts.push_back(start + j * first.leading * size_of(first.dtype));
    }
    std::ranges::sort(starts);
    return starts;
  }
};

/// What a `cublasLtMatmulAlgo_t` holds: it relies on all that the heuristics were promised.
struct Algorithm {
  std::array<uint32_t, 4> alignments;
  uint64_t workspace_bytes;
};

class Product {
 public:
  /// D = alpha op(A) op(B) + beta C + bias, with `operands` in that order.
  Product(cublasLtMatmulDesc_t operation, const std::array<Operand, 4>& operands) : operands_(operands) {
    const auto get = cublasLtMatmulDescGetAttribute;
    compute_ = attribute<cublasComputeType_t>(get, operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
    scale_ = dtype_for(attribute<cudaDataType>(get, operation, CUBLASLT_MATMUL_DESC_SCALE_TYPE));
    transposes_a_ = attribute<int32_t>(get, operation, CUBLASLT_MATMUL_DESC_TRANSA) != CUBLAS_OP_N;
    transposes_b_ = attribute<int32_t>(get, operation, CUBLASLT_MATMUL_DESC_TRANSB) != CUBLAS_OP_N;
    const auto epilogue = attribute<uint32_t>(get, operation, CUBLASLT_MATMUL_DESC_EPILOGUE);
    require(epilogue == CUBLASLT_EPILOGUE_DEFAULT || epilogue == CUBLASLT_EPILOGUE_BIAS,
            "the double does not know epilogue ", epilogue);
    has_bias_ = epilogue == CUBLASLT_EPILOGUE_BIAS;
    bias_ = attribute<const void*>(get, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
    require_matching_shapes();
    require_supported_types();
  }

  double scalar(std::string_view name, const void* address) const {
    require_host(name, address);
    return load(address, scale_, 0);
  }

  void require_valid_addresses(const Algorithm& algorithm, const void* workspace,
                               int64_t workspace_bytes) const {
    for (size_t i = 0; i < operands_.size(); ++i) {
      const DeviceMatrix& matrix = operands_.at(i).first;
      const int64_t bytes =
          (operands_.at(i).count - 1) * operands_.at(i).stride * size_of(matrix.dtype) + matrix.bytes();
      require_device(matrix.name, matrix.address, bytes, algorithm.alignments.at(i));
      require(!overlap(matrix.address, bytes, workspace, workspace_bytes), matrix.name,
              " overlaps the workspace");
    }
    const auto& [a, b, c, d] = operands_;
    if (has_bias_)
      require_device("the bias", bias_, d.column_bytes(), std::min(algorithm.alignments[3], 16U));

    const std::vector<const std::byte*> written = d.columns();
    for (size_t i = 1; i < written.size(); ++i)
      require(written[i] - written[i - 1] >= d.column_bytes(), "the matrices of D overlap");
    for (const Operand* input : {&a, &b, &c}) {
      if (input == &c && c.columns() == written) continue;  // in place
      for (const std::byte* column : input->columns()) {
        const auto next = std::ranges::upper_bound(written, column - d.column_bytes());
        require(next == written.end() || *next >= column + input->column_bytes(), "D overlaps ",
                input->first.name);
      }
    }
  }

  void compute(double alpha, double beta) const {
    const auto& [a, b, c, d] = operands_;
    const int64_t m = d.first.rows;
    const int64_t n = d.first.columns;
    const int64_t depth = transposes_a_ ? a.first.rows : a.first.columns;
    const std::vector<double> bias =
        has_bias_ ? DeviceMatrix{"the bias", d.first.dtype, bias_, m, 1, m}.read() : std::vector<double>(m);
    for (int64_t index = 0; index < d.count; ++index) {
      const std::vector<double> left = factor(a[index]);
      const std::vector<double> right = factor(b[index]);
      std::vector<double> result = beta != 0 ? c[index].read() : std::vector<double>(m * n);
      for (int64_t j = 0; j < n; ++j) {
        for (int64_t i = 0; i < m; ++i) {
          double total = 0;
          for (int64_t k = 0; k < depth; ++k)
            total += left[transposes_a_ ? i * depth + k : k * m + i] *
                     right[transposes_b_ ? k * n + j : j * depth + k];
          result[j * m + i] = alpha * total + beta * result[j * m + i] + bias[i];
        }
      }
      d[index].write(result);
    }
  }

 private:
  void require_matching_shapes() const {
    const auto sizes = [](const Operand& operand, bool transposes) {
      const DeviceMatrix& matrix = operand.first;
      return transposes ? std::pair(matrix.columns, matrix.rows) : std::pair(matrix.rows, matrix.columns);
    };
    const auto& [a, b, c, d] = operands_;
    const auto [m, a_depth] = sizes(a, transposes_a_);
    const auto [b_depth, n] = sizes(b, transposes_b_);
    require(a_depth == b_depth && sizes(c, false) == std::pair(m, n) && sizes(d, false) == std::pair(m, n),
            "the shapes do not agree: ", m, " by ", a_depth, " times ", b_depth, " by ", n, " into ",
            d.first.rows, " by ", d.first.columns);
    require(a.count == d.count && b.count == d.count && c.count == d.count, "the batch counts differ");
  }

  void require_supported_types() const {
    const auto& [a, b, c, d] = operands_;
    const DType in = a.first.dtype;
    const DType out = d.first.dtype;
    const bool computes_well = in == DType::f64
                                   ? compute_ == CUBLAS_COMPUTE_64F
                                   : compute_ == CUBLAS_COMPUTE_32F ||
                                         (compute_ == CUBLAS_COMPUTE_32F_FAST_TF32 && in == DType::f32);
    require(b.first.dtype == in && c.first.dtype == out &&
                (out == in || (size_of(in) == 2 && out == DType::f32)) && computes_well &&
                scale_ == (in == DType::f64 ? DType::f64 : DType::f32),
            "the types are not a supported combination");
  }

  std::vector<double> factor(const DeviceMatrix& matrix) const {
    std::vector<double> elements = matrix.read();
    if (compute_ == CUBLAS_COMPUTE_32F_FAST_TF32)
      std::ranges::transform(elements, elements.begin(), round_to_tf32);
    return elements;
  }

  std::array<Operand, 4> operands_;
  cublasComputeType_t compute_;
  DType scale_;
  bool transposes_a_;
  bool transposes_b_;
  bool has_bias_;
  const void* bias_;
};

cublasStatus_t choose(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
                      cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                      cublasLtMatmulPreference_t preference, int wanted,
                      cublasLtMatmulHeuristicResult_t* results, int* found) {
  library.handles[handle];
  require(wanted > 0, "no algorithm is asked for");
  const Product checked(operation, {Operand::of("A", a, nullptr), Operand::of("B", b, nullptr),
                                    Operand::of("C", c, nullptr), Operand::of("D", d, nullptr)});
  const auto get = cublasLtMatmulPreferenceGetAttribute;
  const Algorithm algorithm{
      {attribute<uint32_t>(get, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES),
       attribute<uint32_t>(get, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES),
       attribute<uint32_t>(get, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES),
       attribute<uint32_t>(get, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)},
      std::min(attribute<uint64_t>(get, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES),
               kWantedWorkspaceBytes)};
  require(std::ranges::all_of(algorithm.alignments, std::has_single_bit<uint32_t>),
          "an alignment is not a power of 2");
  results[0] = {.workspaceSize = algorithm.workspace_bytes, .state = CUBLAS_STATUS_SUCCESS};
  std::memcpy(&results[0].algo, &algorithm, sizeof(algorithm));
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t multiply(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha,
                        const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                        cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                        cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
                        const cublasLtMatmulAlgo_t* chosen, void* workspace, size_t workspace_size,
                        cudaStream_t stream) {
  library.handles[handle];
  const Product product(operation, {Operand::of("A", a_layout, a), Operand::of("B", b_layout, b),
                                    Operand::of("C", c_layout, c), Operand::of("D", d_layout, d)});
  Algorithm algorithm{};
  if (chosen != nullptr) std::memcpy(&algorithm, chosen, sizeof(algorithm));
  require(algorithm.alignments[0] > 0, "the algorithm is not one that the heuristics gave");
  require(workspace_size >= algorithm.workspace_bytes, "the workspace is smaller than the algorithm needs");
  enqueue(stream, "cublasLtMatmul",
          [=, alpha = product.scalar("alpha", alpha), beta = product.scalar("beta", beta)] {
            const auto workspace_bytes = static_cast<int64_t>(workspace_size);
            product.require_valid_addresses(algorithm, workspace, workspace_bytes);
            use_workspace(workspace, workspace_bytes, kWorkspaceAlignment);
            product.compute(alpha, beta);
          });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

void add_cublas_lt(Vendor& table) {
  table.cublasLtCreate = [](cublasLtHandle_t* handle) {
    require_no_capture();
    *handle = library.handles.add();
    return CUBLAS_STATUS_SUCCESS;
  };
  table.cublasLtMatmulAlgoGetHeuristic = choose;
  table.cublasLtMatmul = multiply;
}

}  // namespace weft::test::gpu

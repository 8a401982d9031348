#include "convert/analysis/counts/formulas.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "convert/analysis/counts/arguments.h"

namespace stepscope {
namespace {

using Family = proto::OpCount;
// Returns false if the arguments are not those that it expects.
using Formula = bool (*)(const Arguments& arguments, OpWork& work);

constexpr size_t kAbsent = 99;  // The position of an argument that an op lacks.
constexpr double kMostWork = 1e24;

int64_t Whole(double size) { return size >= 0 && size < 0x1p62 ? std::llround(size) : 0; }

double ProductOf(const Numbers& numbers) {
  double product = 1;
  for (const int64_t number : numbers) product *= static_cast<double>(number);
  return product;
}

double InputBytes(const Arguments& arguments) {
  double bytes = 0;
  for (const TensorShape& tensor : arguments.tensors()) bytes += tensor.stored_bytes();
  return bytes;
}

void SetOutput(double elements, double element_bytes, OpWork& work) {
  work.output_elements = elements;
  work.output_bytes = elements * element_bytes;
  work.bytes += work.output_bytes;
}

void SetSizes(double batch, double m, double n, double k, OpWork& work) {
  work.sizes.set_batch(Whole(batch));
  work.sizes.set_m(Whole(m));
  work.sizes.set_n(Whole(n));
  work.sizes.set_k(Whole(k));
}

void SetShapes(std::initializer_list<const TensorShape*> tensors, OpWork& work) {
  for (const TensorShape* tensor : tensors) {
    if (tensor == nullptr || tensor->sizes.empty()) continue;
    absl::StrAppend(&work.shapes, work.shapes.empty() ? "" : ", ");
    if (tensor->listed > 0) absl::StrAppend(&work.shapes, tensor->listed, " tensors ");
    absl::StrAppend(&work.shapes, "[", absl::StrJoin(tensor->sizes, ", "), "]");
  }
}

// Matrix products.

bool IsStridedMatrix(const TensorShape& matrix) {
  return matrix.rank() >= 2 && !matrix.strides.empty() && matrix.size(-1) > 1 &&
         matrix.size(-2) > 1 && matrix.strides.back() != 1 &&
         matrix.strides[matrix.rank() - 2] != 1;
}

void SetProduct(const TensorShape& a, const TensorShape& b, double batch, double m, double n,
                double k, OpWork& work) {
  // Products of narrow types give wider results.
  const double result_bytes = a.dtype == proto::INT8 ? 4 : std::max(2.0, a.element_bytes);
  work.dtype = a.dtype;
  work.flops = 2 * batch * m * n * k;
  work.bytes += a.stored_bytes() + b.stored_bytes();
  work.strided = IsStridedMatrix(a) || IsStridedMatrix(b);
  SetOutput(batch * m * n, result_bytes, work);
  SetSizes(batch, m, n, k, work);
  SetShapes({&a, &b}, work);
}

// The operands are [..., m, k] and [..., k, n], either of which may be a vector. Any argument
// before them is added to the result.
template <size_t kFirst>
bool MatrixProduct(const Arguments& arguments, OpWork& work) {
  const TensorShape* a = arguments.tensor(kFirst);
  const TensorShape* b = arguments.tensor(kFirst + 1);
  if (a == nullptr || b == nullptr || a->is_opaque || b->is_opaque) return false;
  if (kFirst > 0 && arguments.tensor(0) != nullptr)
    work.bytes = arguments.tensor(0)->stored_bytes();
  const double k = a->size(-1) * (a->dtype == proto::FLOAT4 ? 2 : 1);
  SetProduct(*a, *b, a->size(-3), a->size(-2), b->rank() > 1 ? b->size(-1) : 1, k, work);
  return true;
}

// The groups divide up a dimension of the operand that has two, so they add no work.
bool GroupedProduct(const Arguments& arguments, OpWork& work) {
  const TensorShape* a = arguments.tensor(0);
  const TensorShape* b = arguments.tensor(1);
  if (a == nullptr || b == nullptr) return false;
  const double batch = a->rank() == 3 && b->rank() == 3 ? a->size(0) : 1;
  SetProduct(*a, *b, batch, a->size(-2), b->size(-1), a->size(-1), work);
  return true;
}

// The input is [..., k], and the weight has n * k elements in any layout.
template <size_t kWeight, int kWeightsPerElement = 1>
bool LinearLayer(const Arguments& arguments, OpWork& work) {
  const TensorShape* input = arguments.tensor(0);
  const TensorShape* weight = arguments.tensor(kWeight);
  if (input == nullptr || weight == nullptr || input->size(-1) == 0) return false;
  const double k = input->size(-1);
  const double weights =
      kWeightsPerElement == 1 ? weight->elements() : weight->bytes() * kWeightsPerElement;
  SetProduct(*input, *weight, 1, input->elements() / k, weights / k, k, work);
  return true;
}

bool CompositeLinear(const Arguments& arguments, OpWork& work) {
  work.is_composite = true;
  return std::ranges::none_of(arguments.tensors(), &TensorShape::is_opaque) &&
         LinearLayer<1>(arguments, work);
}

// One overload takes a second input before the weight.
bool FusedLinear(const Arguments& arguments, OpWork& work) {
  const bool is_binary = arguments.tensor(2) != nullptr && arguments.tensor(2)->rank() == 2;
  return is_binary ? LinearLayer<2>(arguments, work) : LinearLayer<1>(arguments, work);
}

bool LinearBackward(const Arguments& arguments, OpWork& work) {
  if (!LinearLayer<2>(arguments, work)) return false;
  const Numbers* wanted = arguments.numbers(3);
  if (wanted == nullptr || wanted->size() != 3) return false;
  const double gradients = ((*wanted)[0] != 0 ? 1 : 0) + ((*wanted)[1] != 0 ? 1 : 0);
  work.flops *= gradients;
  work.bytes *= gradients;
  return true;
}

// Convolutions.

// Each weight is used once for each of `positions`, which are those of all samples.
void SetConvolution(const TensorShape& input, const TensorShape& weight, double positions,
                    bool transposed, OpWork& work) {
  const double groups =
      transposed ? 0 : std::max(1.0, input.size(1) / std::max(1.0, weight.size(1)));
  work.dtype = input.dtype;
  work.flops = 2 * positions * weight.elements();
  work.channels_last = input.is_channels_last();
  work.strided = !work.channels_last && !std::ranges::is_sorted(input.MemoryOrder());
  if (!transposed) {
    SetSizes(groups, positions, weight.size(0) / groups,
             weight.elements() / std::max(1.0, weight.size(0)), work);
  }
  work.sizes.set_in_channels(Whole(input.size(1)));
  SetShapes({&input, &weight}, work);
}

double PositionsOf(const TensorShape& tensor) {
  return tensor.elements() / std::max(1.0, tensor.size(1));
}

struct ConvolutionLayout {
  size_t weight, stride, padding, dilation, transposed, output_padding, groups;
};

bool ConvolutionWith(const Arguments& arguments, ConvolutionLayout at, OpWork& work) {
  const TensorShape* input = arguments.tensor(0);
  const TensorShape* weight = arguments.tensor(at.weight);
  if (input == nullptr || weight == nullptr || weight->rank() < 3 ||
      input->rank() != weight->rank())
    return false;
  // A list of one stands for all dimensions.
  const auto setting = [&](size_t position, size_t dimension) -> double {
    const Numbers* list = arguments.numbers(position);
    if (list == nullptr || list->empty()) return NAN;
    return static_cast<double>((*list)[std::min(dimension - 2, list->size() - 1)]);
  };
  const bool transposed = arguments.number(at.transposed) == 1;
  double positions = input->size(0);
  for (size_t i = 2; i < input->rank(); ++i) {
    const auto size = static_cast<double>(input->sizes[i]);
    const double reach = setting(at.dilation, i) * static_cast<double>(weight->sizes[i] - 1) + 1;
    const double padding = 2 * setting(at.padding, i);
    positions *= transposed ? (size - 1) * setting(at.stride, i) - padding + reach +
                                  setting(at.output_padding, i)
                            : std::floor((size + padding - reach) / setting(at.stride, i)) + 1;
  }
  const double channels =
      transposed ? weight->size(1) * static_cast<double>(arguments.number(at.groups).value_or(1))
                 : weight->size(0);
  SetConvolution(*input, *weight, transposed ? PositionsOf(*input) : positions, transposed, work);
  work.sizes.set_out_channels(Whole(channels));
  work.bytes = input->stored_bytes() + weight->stored_bytes();
  SetOutput(positions * channels, input->element_bytes, work);
  return true;
}

bool Convolution(const Arguments& arguments, OpWork& work) {
  return ConvolutionWith(arguments, {1, 3, 4, 5, 6, 7, 8}, work);
}

// These take the padding before the stride. One overload takes a second input before the weight.
bool BackendConvolution(const Arguments& arguments, OpWork& work) {
  const size_t weight = arguments.numbers(3) != nullptr ? 1 : 2;
  return ConvolutionWith(
      arguments, {weight, weight + 3, weight + 2, weight + 4, kAbsent, kAbsent, weight + 5}, work);
}

// A transposed convolution has fewer positions in its input, and any other in its output.
bool ConvolutionBetween(const TensorShape& input, const TensorShape& weight,
                        const TensorShape& output, OpWork& work) {
  const bool transposed = PositionsOf(output) > PositionsOf(input) &&
                          input.size(1) == weight.size(0) && output.size(1) == weight.size(1);
  SetConvolution(input, weight, PositionsOf(transposed ? input : output), transposed, work);
  work.sizes.set_out_channels(Whole(output.size(1)));
  return output.rank() == input.rank() && output.size(0) == input.size(0) &&
         (transposed || output.size(1) == weight.size(0));
}

// The gradient of the input and that of the weight each cost as much as the forward op. Old traces
// do not say which are wanted, but only a model's first layer usually does without one.
template <size_t kGradient, size_t kInput, size_t kTransposed>
bool ConvolutionBackward(const Arguments& arguments, OpWork& work) {
  const TensorShape* gradient = arguments.tensor(kGradient);
  const TensorShape* input = arguments.tensor(kInput);
  const TensorShape* weight = arguments.tensor(2);
  if (gradient == nullptr || input == nullptr || weight == nullptr) return false;
  if (const std::optional<int64_t> transposed = arguments.number(kTransposed)) {
    SetConvolution(*input, *weight, PositionsOf(transposed == 1 ? *input : *gradient),
                   transposed == 1, work);
    work.sizes.set_out_channels(Whole(gradient->size(1)));
  } else if (!ConvolutionBetween(*input, *weight, *gradient, work)) {
    return false;
  }
  const Numbers* wanted = arguments.numbers(10);
  const double gradients = wanted == nullptr || wanted->size() < 2
                               ? 2
                               : ((*wanted)[0] != 0 ? 1 : 0) + ((*wanted)[1] != 0 ? 1 : 0);
  work.flops *= gradients;
  work.bytes = gradient->stored_bytes() + gradients * (input->bytes() + weight->bytes());
  return true;
}

// Attention.

enum class HeadsAt : uint8_t { kSecond, kThird };  // In [batch, heads, length, size] or the other.

// A backward op takes the output's gradient first. The ops with their heads third align a causal
// mask with the last key, and take a sliding window, which the shapes alone do not describe.
template <size_t kQuery, size_t kCausal, HeadsAt kHeads = HeadsAt::kSecond,
          size_t kWindow = kAbsent>
bool FusedAttention(const Arguments& arguments, OpWork& work) {
  const TensorShape* query = arguments.tensor(kQuery);
  const TensorShape* key = arguments.tensor(kQuery + 1);
  const TensorShape* value = arguments.tensor(kQuery + 2);
  if (query == nullptr || key == nullptr || value == nullptr || query->is_opaque ||
      query->rank() < (kHeads == HeadsAt::kSecond ? 3 : 4) ||
      arguments.number(kWindow).value_or(-1) >= 0) {
    return false;
  }
  const int length_at = kHeads == HeadsAt::kSecond ? -2 : -3;
  const double queries = query->size(length_at);
  const double keys = key->size(length_at);
  const double all_heads = query->elements() / std::max(1.0, queries * query->size(-1));
  double scores = queries * keys;
  work.causal = arguments.number(kCausal) == 1;
  if (work.causal) {
    const double diagonal = std::min(queries, keys);
    const bool has_full_part = kHeads == HeadsAt::kSecond ? queries > keys : queries < keys;
    scores = has_full_part ? scores - diagonal * diagonal / 2 : diagonal * diagonal / 2;
  }
  work.dtype = query->dtype;
  work.flops = 2 * all_heads * scores * (query->size(-1) + value->size(-1));
  work.bytes = query->stored_bytes() + key->stored_bytes() + value->stored_bytes();
  SetOutput(all_heads * queries * value->size(-1), query->element_bytes, work);
  if (kQuery > 0) {
    work.repeated_flops = 2 * all_heads * scores * query->size(-1);
    work.flops = 2 * work.flops + work.repeated_flops;
    work.bytes *= 2;
  }
  SetSizes(all_heads, queries, keys, query->size(-1), work);
  work.sizes.set_heads(Whole(query->size(kHeads == HeadsAt::kSecond ? -3 : -2)));
  SetShapes({query, key}, work);
  return true;
}

// Recurrent layers use each weight once for each token.

template <size_t kWeights, int kPasses>
bool RecurrentLayers(const Arguments& arguments, OpWork& work) {
  const TensorShape* input = arguments.tensor(0);
  if (input == nullptr || input->size(-1) == 0) return false;
  double weights = 0;
  for (size_t i = 1; i <= kWeights; ++i) {
    if (arguments.tensor(i) == nullptr) return false;
    weights += arguments.tensor(i)->elements();
  }
  work.dtype = input->dtype;
  work.flops = 2 * kPasses * input->elements() / input->size(-1) * weights;
  work.bytes = kPasses * (2 * input->bytes() + weights * input->element_bytes);
  SetShapes({input}, work);
  return true;
}

// The other ops do little arithmetic for the bytes that they move.

const TensorShape& LargestOf(const Arguments& arguments) {
  return *std::ranges::max_element(arguments.tensors(), {}, &TensorShape::elements);
}

// Whether some input has to be walked across its strides to keep pace with the others.
bool HaveDifferentLayouts(const Arguments& arguments) {
  const TensorShape& largest = LargestOf(arguments);
  const std::vector<size_t> order = largest.MemoryOrder();
  return std::ranges::any_of(arguments.tensors(), [&](const TensorShape& tensor) {
    const std::vector<size_t> own = tensor.MemoryOrder();
    return tensor.sizes == largest.sizes && !own.empty() && own.size() == order.size() &&
           own.back() != order.back();
  });
}

// Reads all inputs, and writes `elements`.
bool SetPass(const Arguments& arguments, double flops, double elements, OpWork& work) {
  const TensorShape& largest = LargestOf(arguments);
  work.dtype = largest.dtype;
  work.flops = flops;
  work.bytes = InputBytes(arguments);
  work.channels_last = std::ranges::any_of(arguments.tensors(), &TensorShape::is_channels_last);
  work.strided = HaveDifferentLayouts(arguments);
  SetOutput(elements, largest.element_bytes, work);
  SetShapes({&largest}, work);
  return std::ranges::none_of(arguments.tensors(), &TensorShape::is_opaque);
}

double BroadcastElements(const Arguments& arguments) {
  double elements = 1;
  for (int dimension = -1;; --dimension) {
    double size = 1;
    bool exists = false;
    for (const TensorShape& tensor : arguments.tensors()) {
      exists |= std::ssize(tensor.sizes) >= -dimension;
      if (tensor.size(dimension) != 1) size = tensor.size(dimension);
    }
    if (!exists) return elements;
    elements *= size;
  }
}

bool Pointwise(const Arguments& arguments, OpWork& work) {
  const bool has_list = arguments.tensors().front().listed > 0;
  const double elements = has_list ? LargestOf(arguments).elements() : BroadcastElements(arguments);
  return SetPass(arguments, elements, elements, work);
}

bool Comparison(const Arguments& arguments, OpWork& work) {
  if (!Pointwise(arguments, work)) return false;
  work.bytes -= work.output_bytes;
  SetOutput(work.output_elements, 1, work);
  return true;
}

// The op writes its first argument, and reads only the others.
bool Overwrite(const Arguments& arguments, OpWork& work) {
  const TensorShape& target = arguments.tensors().front();
  if (!SetPass(arguments, 0, 0, work)) return false;
  work.bytes -= target.stored_bytes();
  SetOutput(target.elements(), target.element_bytes, work);
  return true;
}

// A copy between the host and a device is a transfer, which has a category of its own.
bool CopyInto(const Arguments& arguments, OpWork& work) {
  const std::vector<TensorShape>& tensors = arguments.tensors();
  work.has_no_data = tensors.front().on_device != tensors.back().on_device;
  return Overwrite(arguments, work);
}

// The output is as large as the largest input.
template <int kFlopsPerElement>
bool SameSize(const Arguments& arguments, OpWork& work) {
  const double elements = LargestOf(arguments).elements();
  return SetPass(arguments, kFlopsPerElement * elements, elements, work);
}

// The dimensions to reduce are at `kDimensions`. Without them, all are.
template <size_t kDimensions>
bool Reduction(const Arguments& arguments, OpWork& work) {
  const TensorShape& input = arguments.tensors().front();
  const Numbers* dimensions = arguments.numbers(kDimensions);
  double kept = 1;
  if (dimensions != nullptr && !dimensions->empty()) {
    kept = input.elements();
    for (const int64_t dimension : *dimensions)
      kept /= std::max(1.0, input.size(static_cast<int>(std::clamp<int64_t>(dimension, -99, 99))));
  }
  return SetPass(arguments, input.elements(), kept, work);
}

// The padding is left out. With no stride, the windows do not overlap.
template <int kDimensions>
bool WindowPooling(const Arguments& arguments, OpWork& work) {
  const Numbers* window = arguments.numbers(1);
  const Numbers* stride = arguments.numbers(2);
  if (window == nullptr || window->empty()) return false;
  const auto volume = [](const Numbers& sizes) {
    return std::max(1.0, std::pow(ProductOf(sizes), sizes.size() == 1 ? kDimensions : 1));
  };
  const double outputs = arguments.tensors().front().elements() /
                         volume(stride != nullptr && !stride->empty() ? *stride : *window);
  return SetPass(arguments, outputs * volume(*window), outputs, work);
}

// The list at `kSizes` has the output's last sizes.
template <size_t kSizes>
bool Resize(const Arguments& arguments, OpWork& work) {
  const TensorShape& input = arguments.tensors().front();
  const Numbers* sizes = arguments.numbers(kSizes);
  if (sizes == nullptr || sizes->empty() || sizes->size() > input.rank()) return false;
  const double outputs =
      ProductOf(*sizes) * ProductOf({input.sizes.begin(), input.sizes.end() - std::ssize(*sizes)});
  return SetPass(arguments, std::max(outputs, input.elements()), outputs, work);
}

// The largest argument only gives the gradient its shape, and is not read.
bool SpreadGradient(const Arguments& arguments, OpWork& work) {
  if (!SameSize<1>(arguments, work)) return false;
  work.bytes -= LargestOf(arguments).stored_bytes();
  return true;
}

// Reads only `elements` of the first argument, and writes as many.
bool SetLookup(const Arguments& arguments, double elements, OpWork& work) {
  const TensorShape& table = arguments.tensors().front();
  if (!SetPass(arguments, 0, 0, work)) return false;
  work.dtype = table.dtype;
  work.bytes += elements * table.element_bytes - table.stored_bytes();
  SetOutput(elements, table.element_bytes, work);
  return true;
}

bool SelectRows(const Arguments& arguments, OpWork& work) {
  const TensorShape& table = arguments.tensors().front();
  const auto dimension =
      static_cast<int>(std::clamp<int64_t>(arguments.number(1).value_or(0), -99, 99));
  const TensorShape* indices = arguments.tensor(2);
  return indices != nullptr &&
         SetLookup(arguments,
                   indices->elements() * table.elements() / std::max(1.0, table.size(dimension)),
                   work);
}

// One element is touched for each of the argument at `kIndices`.
template <size_t kIndices>
bool Gather(const Arguments& arguments, OpWork& work) {
  const TensorShape* indices = arguments.tensor(kIndices);
  return indices != nullptr && SetLookup(arguments, indices->elements(), work);
}

bool SumRows(const Arguments& arguments, OpWork& work) {
  const TensorShape* indices = arguments.tensor(1);
  const TensorShape* offsets = arguments.tensor(2);
  const TensorShape& table = arguments.tensors().front();
  if (indices == nullptr || offsets == nullptr ||
      !SetLookup(arguments, indices->elements() * table.size(1), work)) {
    return false;
  }
  work.flops = work.output_elements;
  work.bytes -= work.output_bytes;
  SetOutput(offsets->elements() * table.size(1), table.element_bytes, work);
  return true;
}

bool TableGradient(const Arguments& arguments, OpWork& work) {
  const TensorShape& gradient = arguments.tensors().front();
  const std::optional<int64_t> rows = arguments.number(2);
  return rows && SetPass(arguments, gradient.elements(),
                         static_cast<double>(*rows) * gradient.size(-1), work);
}

// It reads all of its lists, and writes all but the gradients.
bool FusedOptimizer(const Arguments& arguments, OpWork& work) {
  const TensorShape& parameters = arguments.tensors().front();
  if (!SetPass(arguments, 10 * parameters.elements(), 0, work)) return false;
  work.bytes = 2 * work.bytes - parameters.bytes();
  return true;
}

struct FormulaRow {
  Family::Family family;
  Formula formula;
  // Without "aten::", "_foreach_", or the last underscore of an op that works in place.
  std::string_view names;
};

constexpr FormulaRow kFormulas[] = {
    {Family::MATMUL, MatrixProduct<0>, "mm bmm mv dot vdot _int_mm _scaled_mm _scaled_mm_v2"},
    {Family::MATMUL, MatrixProduct<1>, "addmm baddbmm addbmm addmv _addmm_activation"},
    {Family::MATMUL, GroupedProduct, "_grouped_mm _scaled_grouped_mm _scaled_grouped_mm_v2"},
    {Family::MATMUL, CompositeLinear, "linear"},
    {Family::MATMUL, LinearLayer<1>, "mkldnn_linear _weight_int8pack_mm"},
    {Family::MATMUL, LinearLayer<1, 2>, "_weight_int4pack_mm _weight_int4pack_mm_for_cpu"},
    {Family::MATMUL, LinearLayer<2>, "mkl::_mkl_linear"},
    {Family::MATMUL, FusedLinear, "mkldnn::_linear_pointwise"},
    {Family::MATMUL, LinearBackward, "mkldnn_linear_backward linear_backward"},

    {Family::CONVOLUTION, Convolution, "convolution _convolution convolution_overrideable"},
    {Family::CONVOLUTION, BackendConvolution,
     "mkldnn_convolution miopen_convolution mkldnn::_convolution_pointwise"},
    {Family::CONVOLUTION, ConvolutionBackward<0, 1, 7>, "convolution_backward"},
    {Family::CONVOLUTION, ConvolutionBackward<1, 0, kAbsent>, "cudnn_convolution_backward"},

    {Family::ATTENTION, FusedAttention<0, 4>,
     "_scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_for_cpu"},
    {Family::ATTENTION, FusedAttention<0, 5>, "_scaled_dot_product_fused_attention_overrideable"},
    {Family::ATTENTION, FusedAttention<0, 6>,
     "_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention"},
    {Family::ATTENTION, FusedAttention<1, 7>,
     "_scaled_dot_product_flash_attention_for_cpu_backward"},
    {Family::ATTENTION, FusedAttention<1, 11>,
     "_scaled_dot_product_flash_attention_backward "
     "_scaled_dot_product_efficient_attention_backward"},
    {Family::ATTENTION, FusedAttention<1, 13>,
     "_scaled_dot_product_fused_attention_overrideable_backward"},
    {Family::ATTENTION, FusedAttention<1, 14>, "_scaled_dot_product_cudnn_attention_backward"},
    {Family::ATTENTION, FusedAttention<0, 8, HeadsAt::kThird, 11>, "_flash_attention_forward"},
    {Family::ATTENTION, FusedAttention<1, 11, HeadsAt::kThird, 15>, "_flash_attention_backward"},
    {Family::ATTENTION, FusedAttention<0, 5, HeadsAt::kThird, 6>,
     "flash_attn::_flash_attn_forward"},
    {Family::ATTENTION, FusedAttention<1, 11, HeadsAt::kThird, 12>,
     "flash_attn::_flash_attn_backward"},

    {Family::RECURRENT, RecurrentLayers<1, 1>, "_cudnn_rnn miopen_rnn"},
    {Family::RECURRENT, RecurrentLayers<1, 2>, "_cudnn_rnn_backward miopen_rnn_backward"},
    {Family::RECURRENT, RecurrentLayers<2, 1>, "mkldnn_rnn_layer"},
    {Family::RECURRENT, RecurrentLayers<2, 2>, "mkldnn_rnn_layer_backward"},

    {Family::ELEMENTWISE, Pointwise,
     "abs add addcdiv addcmul atan2 bitwise_and bitwise_not bitwise_or ceil clamp clamp_max "
     "clamp_min cos div elu elu_backward erf exp expm1 floor floor_divide fmod gelu gelu_backward "
     "hardsigmoid hardsigmoid_backward hardswish hardswish_backward hardtanh hardtanh_backward "
     "leaky_relu leaky_relu_backward lerp log log1p log2 log_sigmoid_backward log_sigmoid_forward "
     "logical_and logical_not logical_or masked_fill maximum minimum mish mish_backward mul "
     "nan_to_num native_dropout native_dropout_backward neg pow reciprocal relu remainder round "
     "rsqrt rsub sgn sigmoid sigmoid_backward sign silu silu_backward sin softplus "
     "softplus_backward sqrt sub tanh tanh_backward threshold threshold_backward tril triu where "
     "binary_cross_entropy binary_cross_entropy_backward huber_loss huber_loss_backward mse_loss "
     "mse_loss_backward smooth_l1_loss smooth_l1_loss_backward"},
    {Family::ELEMENTWISE, Comparison, "eq ge gt isnan le lt ne"},
    {Family::ELEMENTWISE, Overwrite, "bernoulli exponential fill normal random uniform zero"},
    {Family::ELEMENTWISE, FusedOptimizer, "_fused_adagrad _fused_adam _fused_adamw _fused_sgd"},

    {Family::NORMALIZATION, SameSize<5>,
     "native_layer_norm native_group_norm native_batch_norm _native_batch_norm_legit "
     "_native_batch_norm_legit_no_training cudnn_batch_norm miopen_batch_norm _fused_rms_norm"},
    {Family::NORMALIZATION, SameSize<8>,
     "native_layer_norm_backward native_group_norm_backward native_batch_norm_backward "
     "cudnn_batch_norm_backward miopen_batch_norm_backward _fused_rms_norm_backward"},
    {Family::SOFTMAX, SameSize<5>, "_softmax _log_softmax _safe_softmax _masked_softmax"},
    {Family::SOFTMAX, SameSize<4>, "_softmax_backward_data _log_softmax_backward_data"},

    {Family::REDUCTION, Reduction<1>,
     "all amax amin any argmax argmin max mean min nansum prod std sum var var_mean"},
    {Family::REDUCTION, Reduction<2>, "linalg_vector_norm norm"},
    {Family::REDUCTION, SameSize<1>, "cumprod cumsum"},

    {Family::POOLING, WindowPooling<2>, "avg_pool2d max_pool2d_with_indices"},
    {Family::POOLING, WindowPooling<3>, "avg_pool3d max_pool3d_with_indices"},
    {Family::POOLING, Resize<1>,
     "_adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_max_pool2d upsample_bicubic2d "
     "upsample_bilinear2d upsample_nearest2d upsample_nearest3d upsample_trilinear3d"},
    {Family::POOLING, Resize<2>,
     "upsample_bicubic2d_backward upsample_bilinear2d_backward upsample_nearest2d_backward "
     "upsample_nearest3d_backward upsample_trilinear3d_backward"},
    {Family::POOLING, SpreadGradient,
     "_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward adaptive_max_pool2d_backward "
     "avg_pool2d_backward avg_pool3d_backward max_pool2d_with_indices_backward "
     "max_pool3d_with_indices_backward"},

    {Family::COPY, CopyInto, "copy"},
    {Family::COPY, SameSize<0>, "cat flip roll"},

    {Family::INDEXING, SelectRows, "index_select"},
    {Family::INDEXING, Gather<1>, "nll_loss_forward nll_loss2d_forward"},
    {Family::INDEXING, Gather<2>, "gather scatter scatter_add"},
    {Family::INDEXING, Gather<3>, "index_add index_copy"},
    {Family::INDEXING, SumRows, "_embedding_bag _embedding_bag_forward_only"},
    {Family::INDEXING, TableGradient, "embedding_dense_backward"},
    {Family::INDEXING, SpreadGradient, "nll_loss_backward nll_loss2d_backward"},
};

const FormulaRow* FindFormula(std::string_view op) {
  static const auto* const by_name = [] {
    auto* rows = new absl::flat_hash_map<std::string_view, const FormulaRow*>;
    for (const FormulaRow& row : kFormulas) {
      for (const std::string_view name : absl::StrSplit(row.names, ' ')) (*rows)[name] = &row;
    }
    return rows;
  }();
  if (!absl::StrContains(op, "::")) return nullptr;
  op = absl::StripPrefix(absl::StripPrefix(op, "aten::"), "_foreach_");
  const auto found = by_name->find(absl::StripSuffix(op, "_"));
  return found != by_name->end() ? found->second : nullptr;
}

// Reads what SignatureOf() writes, which the recomputed FLOPs may follow.
bool ReadCompilerCount(std::string_view text, OpWork& work) {
  std::vector<std::string> words = absl::StrSplit(absl::AsciiStrToUpper(text), ' ');
  if (words.size() == 4) words.emplace_back("0");
  work.from_compiler = true;
  return words.size() == 5 && Family::Family_Parse(words[0], &work.family) &&
         proto::DType_Parse(words[1], &work.dtype) && absl::SimpleAtod(words[2], &work.flops) &&
         absl::SimpleAtod(words[3], &work.bytes) &&
         absl::SimpleAtod(words[4], &work.repeated_flops);
}

bool ApplyFormula(std::string_view op, std::string_view signature, OpWork& work) {
  const Arguments arguments(signature);
  const std::vector<TensorShape>& tensors = arguments.tensors();
  work.has_no_data = std::ranges::any_of(tensors, &TensorShape::is_meta);
  if (work.has_no_data) return true;
  const FormulaRow* row = FindFormula(op);
  if (row == nullptr || tensors.empty()) return false;
  work.family = row->family;
  work.on_device = std::ranges::any_of(tensors, &TensorShape::on_device);
  for (const TensorShape& tensor : tensors) work.input_elements.push_back(tensor.elements());
  return row->formula(arguments, work);
}

bool IsPlausible(const OpWork& work) {
  return std::ranges::all_of(
      std::array{work.flops, work.repeated_flops, work.bytes, work.output_bytes},
      [](double amount) { return amount >= 0 && amount < kMostWork; });
}

}  // namespace

std::optional<OpWork> WorkOf(std::string_view op, std::string_view signature) {
  OpWork work;
  const bool is_known = absl::ConsumePrefix(&signature, "=") ? ReadCompilerCount(signature, work)
                                                             : ApplyFormula(op, signature, work);
  if (!is_known || !IsPlausible(work)) return std::nullopt;
  return work;
}

std::optional<OpWork> WorkOfConvolutionBefore(std::string_view signature, std::string_view next) {
  const Arguments arguments(signature);
  const Arguments later(next);
  const TensorShape* input = arguments.tensor(0);
  const TensorShape* weight = arguments.tensor(1);
  const TensorShape* output = later.tensor(0);
  OpWork work{.family = Family::CONVOLUTION};
  if (input == nullptr || weight == nullptr || output == nullptr ||
      !ConvolutionBetween(*input, *weight, *output, work)) {
    return std::nullopt;
  }
  work.bytes = input->stored_bytes() + weight->stored_bytes();
  SetOutput(output->elements(), input->element_bytes, work);
  if (!IsPlausible(work)) return std::nullopt;
  return work;
}

}  // namespace stepscope

#include <weft/core/checks.h>
#include <weft/core/ops/creation.h>
#include <weft/models/whisper_features.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

// All of it is in f64: the features span 80 dB, and at the quiet end an f32 transform keeps three digits.
namespace weft::models {
namespace {

constexpr std::string_view kName = "whisper_features";
constexpr int64_t kWindow = 400;  // 25 ms
constexpr int64_t kFrequencies = kWindow / 2 + 1;
constexpr double kLeastPower = 1e-10;
constexpr float kDecadesKept = 8;

using Complex = std::complex<double>;
using Frame = std::array<Complex, kWindow>;
using Spectrum = std::array<double, kFrequencies>;

/// exp(-2 pi i k / kWindow) for each k.
const Frame& roots_of_unity() {
  static const Frame roots = [] {
    Frame made;
    for (int64_t k = 0; k < kWindow; ++k)
      made[k] = std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / kWindow);
    return made;
  }();
  return roots;
}

/// The discrete Fourier transform of every (kWindow / Size)th element from `input` on, by Cooley and Tukey.
template <int64_t Size>
void fourier_transform(const Complex* input, Complex* output) {
  if constexpr (Size == 1) {
    *output = *input;
  } else {
    constexpr int64_t kRadix = Size % 2 == 0 ? 2 : 5;
    constexpr int64_t kPart = Size / kRadix;
    constexpr int64_t kStride = kWindow / Size;
    static_assert(Size % kRadix == 0);

    std::array<Complex, Size> parts;  // [kRadix, kPart]
    for (int64_t r = 0; r < kRadix; ++r) fourier_transform<kPart>(input + r * kStride, &parts[r * kPart]);
    const Frame& roots = roots_of_unity();
    for (int64_t k = 0; k < Size; ++k) {
      output[k] = parts[k % kPart];
      for (int64_t r = 1; r < kRadix; ++r)
        output[k] += parts[r * kPart + k % kPart] * roots[r * k % Size * kStride];
    }
  }
}

/// The power at each frequency under a Hann window around sample `center`. The signal is `samples`, then
/// silence up to `length`, and is mirrored beyond both ends.
Spectrum power_spectrum(std::span<const float> samples, int64_t length, int64_t center) {
  Frame windowed;
  for (int64_t i = 0; i < kWindow; ++i) {
    int64_t position = std::abs(center - kWindow / 2 + i);
    if (position >= length) position = 2 * (length - 1) - position;
    const double hann = (1 - roots_of_unity()[i].real()) / 2;
    windowed[i] = position < std::ssize(samples) ? hann * samples[position] : 0;
  }
  Frame amplitudes;
  fourier_transform<kWindow>(windowed.data(), amplitudes.data());
  Spectrum power;
  for (int64_t k = 0; k < kFrequencies; ++k) power[k] = std::norm(amplitudes[k]);
  return power;
}

/// Slaney's mel scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMels = 15;
double mels_per_e_fold() { return 27 / std::log(6.4); }

double hertz_of(double mels) {
  if (mels < kKneeMels) return mels * kKneeHertz / kKneeMels;
  return kKneeHertz * std::exp((mels - kKneeMels) / mels_per_e_fold());
}

/// A triangle of area 1, over the frequencies from `first` on.
struct MelFilter {
  int64_t first = 0;
  std::vector<double> weights;

  double operator()(const Spectrum& power) const {
    return std::inner_product(weights.begin(), weights.end(), power.begin() + first, 0.0);
  }
};

/// Their corners are evenly spaced in mels, from 0 to half the sample rate.
std::vector<MelFilter> mel_filters(int64_t count) {
  constexpr double kHertzPerFrequency = static_cast<double>(kWhisperSampleRate) / kWindow;
  const double top = kKneeMels + std::log(kWhisperSampleRate / 2.0 / kKneeHertz) * mels_per_e_fold();
  const auto corner = [&](int64_t index) {
    return hertz_of(top * static_cast<double>(index) / static_cast<double>(count + 1));
  };

  std::vector<MelFilter> filters(count);
  for (int64_t bin = 0; bin < count; ++bin) {
    const double low = corner(bin);
    const double peak = corner(bin + 1);
    const double high = corner(bin + 2);
    filters[bin].first = static_cast<int64_t>(std::ceil(low / kHertzPerFrequency));
    for (int64_t k = filters[bin].first; k < kFrequencies; ++k) {
      const double hertz = static_cast<double>(k) * kHertzPerFrequency;
      if (hertz >= high) break;
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      filters[bin].weights.push_back(height * 2 / (high - low));
    }
  }
  return filters;
}

std::vector<float> checked_samples(const io::Audio& audio) {
  detail::require_floating(kName, "samples", audio.samples);
  if (audio.samples.rank() != 1 || audio.sample_rate != kWhisperSampleRate) {
    fail(kName, ": got samples of shape ", audio.samples.shape(), " at ", audio.sample_rate,
         " Hz but needs [frames] at ", kWhisperSampleRate,
         " Hz; use io::load_audio(path, {.sample_rate = ", kWhisperSampleRate, "}), or io::resample");
  }
  std::vector<float> samples = audio.samples.to_vector<float>();
  if (!std::ranges::all_of(samples, [](float sample) { return std::isfinite(sample); })) {
    fail(kName, ": a sample is NaN or infinite; samples should lie between -1 and 1");
  }
  return samples;
}

void check(const WhisperFeatureOptions& options) {
  if (options.mel_bins < 1 || options.mel_bins > kFrequencies) {
    fail(kName, ": mel_bins is ", options.mel_bins, "; it must be from 1 to ", kFrequencies);
  }
  // One frame would be shorter than the half window that is mirrored.
  constexpr int64_t kFramesInADay = 86400 * kWhisperSampleRate / kWhisperHop;
  if (options.min_frames < 2 || options.min_frames > kFramesInADay) {
    fail(kName, ": min_frames is ", options.min_frames, "; it must be from 2 to ", kFramesInADay);
  }
}

}  // namespace

Tensor whisper_features(const io::Audio& audio, const WhisperFeatureOptions& options) {
  check(options);
  const std::vector<float> samples = checked_samples(audio);
  const int64_t length = std::max(std::ssize(samples), options.min_frames * kWhisperHop);
  const int64_t frames = length / kWhisperHop;
  const std::vector<MelFilter> filters = mel_filters(options.mel_bins);

  // Frames that lie wholly in the added silence keep this value.
  std::vector<float> levels(frames * options.mel_bins, static_cast<float>(std::log10(kLeastPower)));
  const int64_t sounding_frames = std::min(frames, (std::ssize(samples) + kWindow / 2) / kWhisperHop + 1);
  for (int64_t frame = 0; frame < sounding_frames; ++frame) {
    const Spectrum power = power_spectrum(samples, length, frame * kWhisperHop);
    std::ranges::transform(filters, &levels[frame * options.mel_bins], [&](const MelFilter& filter) {
      return static_cast<float>(std::log10(std::max(filter(power), kLeastPower)));
    });
  }

  const float quietest = std::ranges::max(levels) - kDecadesKept;
  for (float& level : levels) level = (std::max(level, quietest) + 4) / 4;
  const DeviceScope beside_samples(audio.samples.device());
  return tensor(levels, {frames, options.mel_bins});
}

}  // namespace weft::models

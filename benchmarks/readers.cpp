// Reads a file of each kind at a usual size and at ten times that, and prints a table of CPU time and peak
// memory.

#include <weft/core/ops/creation.h>
#include <weft/io/audio.h>
#include <weft/io/checkpoint.h>
#include <weft/io/idx.h>
#include <weft/io/image.h>
#include <weft/io/labelled_text.h>
#include <weft/io/npy.h>
#include <weft/io/tokenizer.h>
#include <weft/models/pretrained/config_file.h>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>

namespace {

using namespace weft;
using detail::concat;
using File = const std::filesystem::path&;

/// `item(0)` to `item(count - 1)`, with `separator` between them.
std::string listed(int64_t count, std::string_view separator,
                   const std::function<std::string(int64_t)>& item) {
  std::string text;
  for (int64_t i = 0; i < count; ++i) text.append(i > 0 ? separator : "").append(item(i));
  return text;
}

void write_bytes(File file, std::string_view bytes) { std::ofstream(file, std::ios::binary) << bytes; }

/// Quick to make and to compress.
Tensor stripes(const Shape& shape) {
  return from_bytes(shape, DType::u8, [](std::span<std::byte> bytes) {
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(i / 64);
  });
}

State weights(int64_t count, int64_t bytes_each) {
  const Tensor value = stripes({bytes_each});
  State state;
  for (int64_t i = 0; i < count; ++i) state.set(concat("model.layers.", i, ".weight"), value);
  return state;
}

void write_idx(File file, int64_t images) {
  std::string header("\0\0\x08\x03", 4);
  for (const int64_t size : {images, int64_t{28}, int64_t{28}}) {
    for (const int shift : {24, 16, 8, 0}) header += static_cast<char>(size >> shift);
  }
  gzFile writer = gzopen(file.c_str(), "wb1");
  gzwrite(writer, header.data(), header.size());
  for (int64_t i = 0; i < images; ++i)
    gzwrite(writer, std::string(28 * 28, static_cast<char>(i)).data(), 28 * 28);
  gzclose(writer);
}

/// Sun's format, whose header may leave the length open: 16-bit stereo at 44,100 Hz.
void write_audio(File file, int64_t seconds) {
  const std::string header(".snd\0\0\0\x18\xff\xff\xff\xff\0\0\0\x03\0\0\xac\x44\0\0\0\x02", 24);
  write_bytes(file, header + std::string(seconds * 44'100 * 4, '\1'));
}

std::string sentence(int64_t number) {
  return concat("this is review ", number, " of many and it runs on for about as long as such a review does");
}

/// The tokens are the numbers below `count`, each merged from its last digit and the rest.
void write_tokenizer(File file, int64_t count) {
  write_bytes(
      file,
      concat(R"({"pre_tokenizer": {"type": "ByteLevel"}, "model": {"vocab": {)",
             listed(count, ",", [](int64_t i) { return concat('"', i, "\":", i); }), R"(}, "merges": [)",
             listed(count - 10, ",", [](int64_t i) { return concat('"', i / 10 + 1, ' ', i % 10, '"'); }),
             "]}}"));
}

struct Reader {
  const char* usual_file;
  /// `scale` is 1 or 10.
  void (*write)(File file, int64_t scale);
  void (*read)(File file, int64_t scale);
};

constexpr auto kReaders = std::to_array<Reader>({
    {"Safetensors, 100 tensors of 400 kB",
     [](File file, int64_t scale) { io::save_safetensors(file, weights(100, 400'000 * scale)); },
     [](File file, int64_t) { io::load_safetensors(file); }},
    {"Safetensors, 10,000 small tensors",
     [](File file, int64_t scale) { io::save_safetensors(file, weights(10'000 * scale, 8)); },
     [](File file, int64_t) { io::load_safetensors(file); }},
    {"Checkpoint, 4,000 tensors of 10 kB",
     [](File file, int64_t scale) {
       State tree = weights(4'000 * scale, 10'000);
       io::save_checkpoint(file, tree);
     },
     [](File file, int64_t scale) {
       State tree = weights(4'000 * scale, 10'000);
       io::load_checkpoint(file, tree);
     }},
    {".npy, 60,000 images of 28 x 28",
     [](File file, int64_t scale) { io::save_npy(file, stripes({60'000 * scale, 28, 28})); },
     [](File file, int64_t) { io::load_npy(file); }},
    {"IDX, the same, gzipped", [](File file, int64_t scale) { write_idx(file, 60'000 * scale); },
     [](File file, int64_t) { io::load_idx(file); }},
    {"CSV, 50,000 labelled texts",
     [](File file, int64_t scale) {
       const auto row = [](int64_t i) { return concat('"', sentence(i), "\",", i % 2); };
       write_bytes(file, "text,label\n" + listed(50'000 * scale, "\n", row));
     },
     [](File file, int64_t) { io::load_labelled_text(file); }},
    {"CSV, 100 rows of 1,000 numbers",
     [](File file, int64_t scale) {
       const auto row = [&](int64_t i) {
         return listed(1'000 * scale, ",",
                       [&](int64_t column) { return concat(i == 0 ? "x" : "", i + column); });
       };
       write_bytes(file, listed(101, "\n", row));
     },
     [](File file, int64_t) { io::load_table(file); }},
    {"JSON Lines, 50,000 labelled texts",
     [](File file, int64_t scale) {
       const auto row = [](int64_t i) {
         return concat(R"({"text": ")", sentence(i), R"(", "label": )", i % 2, '}');
       };
       write_bytes(file, listed(50'000 * scale, "\n", row));
     },
     [](File file, int64_t) { io::load_labelled_text(file); }},
    {"JSON Lines, a list of 10,000 objects",
     [](File file, int64_t scale) {
       const auto span = [](int64_t i) { return concat(R"({"start": )", i, '}'); };
       write_bytes(file, concat(R"({"spans": [)", listed(10'000 * scale, ",", span), "]}"));
     },
     [](File file, int64_t) { io::load_table(file); }},
    {"Tokenizer, 50,000 tokens, and 500 kB encoded",
     [](File file, int64_t scale) { write_tokenizer(file, 50'000 * scale); },
     [](File file, int64_t scale) {
       io::Tokenizer::from_file(file).encode(
           listed(50'000 * scale, " ", [](int64_t i) { return concat(100'000'000 + i); }));
     }},
    {"config.json, 20,000 labels",
     [](File file, int64_t scale) {
       const auto label = [](int64_t i) { return concat('"', i, R"(": "class )", i, '"'); };
       write_bytes(file, concat(R"({"id2label": {)", listed(20'000 * scale, ",", label), "}}"));
     },
     [](File file, int64_t) { detail::ConfigFile(file).get("id2label", std::vector<std::string>()); }},
    {"PNG, 12 megapixels of RGB, as u8",
     [](File file, int64_t scale) { io::save_png(file, stripes({3'000 * scale, 4'000, 3})); },
     [](File file, int64_t) { io::load_image(file, {.dtype = DType::u8}); }},
    {"Audio, 3 minutes, resampled", [](File file, int64_t scale) { write_audio(file, 180 * scale); },
     [](File file, int64_t) { io::load_audio(file, {.sample_rate = 16'000}); }},
});

struct Cost {
  double cpu_ms;
  double peak_mib;
};

/// In a process of its own, whose peak memory owes nothing to the work before it.
Cost cost_of(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    work();
    std::_Exit(0);
  }
  int status = 0;
  rusage usage{};
  if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status != 0) fail("a reader or a writer failed");
  const auto milliseconds = [](timeval time) {
    return static_cast<double>(time.tv_sec * 1'000'000 + time.tv_usec) / 1e3;
  };
  return {milliseconds(usage.ru_utime) + milliseconds(usage.ru_stime),
          static_cast<double>(usage.ru_maxrss) / 1024};
}

}  // namespace

int main() {
  const std::filesystem::path file =
      std::filesystem::temp_directory_path() / concat("weft-readers-", getpid());
  const Cost idle = cost_of([] { stripes({1}); });
  std::puts("| Usual file | CPU, ms | At ten times | Memory, MiB | At ten times |\n|-|-|-|-|-|");
  for (const Reader& reader : kReaders) {
    const auto measure = [&](int64_t scale) {
      cost_of([&] { reader.write(file, scale); });
      const auto read = [&] { return cost_of([&] { reader.read(file, scale); }); };
      // A virtual machine is slow to hand out memory that it has not used lately.
      const Cost cost = std::ranges::min({read(), read()}, {}, &Cost::cpu_ms);
      std::filesystem::remove(file);
      return Cost{cost.cpu_ms - idle.cpu_ms, cost.peak_mib - idle.peak_mib};
    };
    const Cost usual = measure(1);
    const Cost large = measure(10);
    std::printf("| %s | %.0f | %.0f | %.0f | %.0f |\n", reader.usual_file, usual.cpu_ms, large.cpu_ms,
                usual.peak_mib, large.peak_mib);
    std::fflush(stdout);
  }
}

#include <weft/io/detail/text_encoding.h>
#include <weft/io/hub/download.h>

#include <algorithm>

namespace weft::detail {
namespace {

constexpr int64_t kMegabyte = 1'000'000;

int64_t megabytes(int64_t bytes) { return bytes / kMegabyte + (bytes % kMegabyte == 0 ? 0 : 1); }

NetworkFault wrong_bytes(std::string_view what_was_sent, int64_t size) {
  return {NetworkFault::Kind::passing,
          concat("the server sent ", what_was_sent, " for a file of ", size, " bytes")};
}

}  // namespace

Download::Download(std::string_view file, int64_t size, PartialFile& partial, bool show_progress)
    : size_(size), partial_(partial), held_(partial.size()) {
  if (held_ > size_) {
    partial_.clear();
    held_ = 0;
  }
  megabytes_left_ = megabytes(size_ - held_);
  if (show_progress && megabytes_left_ > 1) {
    progress_.emplace(concat(held_ > 0 ? "resuming " : "downloading ", file, " (MB)"), megabytes_left_);
  }
}

void Download::start(const HttpResponse& response) {
  offset_ = response.status == 206 ? held_ : 0;
  const std::string range = response.header("content-range");
  if (response.status == 206 && range != concat("bytes ", offset_, '-', size_ - 1, '/', size_)) {
    start_again(concat("the range ", excerpt(range)));
  }
  if (const auto length = response.number("content-length"); length && *length != size_ - offset_) {
    throw wrong_bytes(concat(*length, " bytes"), size_);
  }
}

void Download::receive(std::string_view bytes) {
  if (std::ssize(bytes) > size_ - offset_) start_again("too many bytes");
  partial_.write(offset_, bytes);
  offset_ += std::ssize(bytes);
  held_ = std::max(held_, offset_);

  if (const int64_t left = megabytes(size_ - held_); progress_ && left < megabytes_left_) {
    progress_->advance(megabytes_left_ - left);
    megabytes_left_ = left;
  }
}

void Download::finish() {
  if (held_ != size_) start_again(concat(offset_, " bytes"));
}

void Download::start_again(std::string_view what_was_sent) {
  partial_.clear();
  held_ = 0;
  offset_ = 0;
  throw wrong_bytes(what_was_sent, size_);
}

}  // namespace weft::detail

#include "base/input.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <span>

#include "absl/strings/resize_and_overwrite.h"
#include "absl/strings/str_cat.h"
#include "base/decoders.h"
#include "base/task.h"

namespace stepscope {

namespace {

constexpr size_t kBlockBytes = 256 << 10;
// Decoded parts grow to this size, which takes far longer than starting a thread. The first are
// small, as a reader may want only the start.
constexpr size_t kLargestPartBytes = 4 << 20;

}  // namespace

class Input::Source {
 public:
  Source(Path path, Descriptor file)
      : path_(std::move(path)),
        file_(std::move(file)),
        size_(SizeOf(path_)),
        reading_("Reading " + path_.filename().string(), size_) {}

  // Appends to `bytes`. Returns false at the end of the file.
  bool ReadSome(std::string& bytes) {
    const size_t before = bytes.size();
    ssize_t size = 0;
    absl::StringResizeAndOverwrite(bytes, before + kBlockBytes, [&](char* data, size_t /*room*/) {
      size = TEMP_FAILURE_RETRY(read(file_.get(), data + before, kBlockBytes));
      if (size < 0) status_ = FileError("read", path_, errno);
      return before + std::max<ssize_t>(0, size);
    });
    reading_.Advance(bytes.size() - before);
    return size > 0;
  }

  // If the file's `start` shows an encoding, takes those bytes and returns true.
  bool BeginDecoding(std::string& start) {
    decoder_ = Decoder::For(start);
    if (decoder_ != nullptr) packed_.swap(start);
    return decoder_ != nullptr;
  }

  // Replaces decoded() with the next part. Returns false at the end of the content.
  bool Decode() {
    decoded_.clear();
    const size_t wanted = std::clamp<size_t>(unpacked_bytes_, 1, kLargestPartBytes);
    while (decoded_.size() < wanted) {
      if (!DecodeSome()) return false;
    }
    return true;
  }

  std::string_view decoded() const { return decoded_; }
  const absl::Status& status() const { return status_; }
  // A pipe's writer could hold up a reader that has already given up.
  bool may_decode_ahead() const { return size_ > 0 && unpacked_bytes_ >= kLargestPartBytes; }

 private:
  bool DecodeSome() {
    bool more = true;
    if (next_packed_ == packed_.size()) {
      packed_.clear();
      next_packed_ = 0;
      more = ReadSome(packed_);
    }
    std::string_view packed = std::string_view(packed_).substr(next_packed_);
    const size_t before = decoded_.size();
    decoded_.resize(before + kBlockBytes);
    const std::optional<size_t> size =
        decoder_->Decode(packed, std::span(decoded_).subspan(before));
    decoded_.resize(before + size.value_or(0));
    packed_bytes_ += packed_.size() - packed.size() - next_packed_;
    unpacked_bytes_ += size.value_or(0);
    next_packed_ = packed_.size() - packed.size();
    status_.Update(CheckExpansion(path_, packed_bytes_, unpacked_bytes_));
    if (size && (more || size > 0)) return status_.ok();
    if (!size) {
      status_.Update(
          absl::DataLossError(absl::StrCat(path_.string(), " has damaged compressed data")));
    } else if (!decoder_->at_boundary()) {
      status_.Update(absl::OutOfRangeError(absl::StrCat(path_.string(), " is cut off")));
    }
    return false;
  }

  const Path path_;
  const Descriptor file_;
  const uint64_t size_;
  Task reading_;
  std::unique_ptr<Decoder> decoder_;
  std::string packed_;
  size_t next_packed_ = 0;
  uint64_t packed_bytes_ = 0;
  uint64_t unpacked_bytes_ = 0;
  std::string decoded_;
  absl::Status status_;
};

Input::Input(Path path, Descriptor file)
    : path_(std::move(path)), source_(std::make_unique<Source>(path_, std::move(file))) {}
Input::Input(Input&&) noexcept = default;
Input::~Input() = default;

absl::StatusOr<Input> Input::Open(const Path& path) {
  Descriptor file(path, O_RDONLY);
  if (!file.ok()) return FileError("open", path, errno);
  fcntl(file.get(), F_SETFL, 0);  // A pipe's writer may be slower than we are.
  Input input(path, std::move(file));
  input.Ahead(4);
  if (!input.status_.ok()) return input.status_;
  input.encoded_ = input.source_->BeginDecoding(input.buffer_);
  if (input.encoded_) input.ended_ = false;
  return input;
}

void Input::Fill(size_t size) {
  buffer_.erase(0, std::exchange(next_, 0));
  // Reading more than was asked for means that the unread rest is moved less often.
  while (!ended_ && buffer_.size() < 4 * size) ended_ = !(encoded_ ? TakeDecoded() : ReadSome());
}

bool Input::ReadSome() {
  const bool more = source_->ReadSome(buffer_);
  status_ = source_->status();
  return more;
}

// Another core decodes the next part while this one is used.
bool Input::TakeDecoded() {
  const bool more = decoding_.valid() ? decoding_.get() : source_->Decode();
  buffer_ += source_->decoded();
  status_ = source_->status();
  // With either policy allowed, a thread that cannot be started is no error.
  if (more && source_->may_decode_ahead())
    decoding_ =
        std::async(std::launch::async | std::launch::deferred, &Source::Decode, source_.get());
  return more;
}

}  // namespace stepscope

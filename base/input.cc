#include "base/input.h"

#define ZLIB_CONST
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <cerrno>
#include <optional>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace stepscope {

class Input::Decoder {
 public:
  virtual ~Decoder() = default;
  // Takes what it uses off `packed`. Returns how much of `out` it filled, or nothing on damage.
  virtual std::optional<size_t> Decode(absl::string_view& packed, std::span<char> out) = 0;
  bool between_frames() const { return between_frames_; }

 protected:
  bool between_frames_ = true;
};

namespace {

constexpr size_t kBlockBytes = 256 << 10;

class GzipDecoder final : public Input::Decoder {
 public:
  GzipDecoder() { inflateInit2(&stream_, MAX_WBITS + 16); }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  std::optional<size_t> Decode(absl::string_view& packed, std::span<char> out) override {
    while (between_frames_ && !packed.empty() && packed[0] == 0)
      packed.remove_prefix(1);  // Padding.
    if (between_frames_ && packed.empty()) return 0;
    stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream_.avail_in = packed.size();
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = out.size();
    const int result = inflate(&stream_, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) return std::nullopt;
    packed.remove_prefix(packed.size() - stream_.avail_in);
    between_frames_ = result == Z_STREAM_END;
    if (between_frames_) inflateReset(&stream_);
    return out.size() - stream_.avail_out;
  }

 private:
  z_stream stream_{};
};

class ZstdDecoder final : public Input::Decoder {
 public:
  ~ZstdDecoder() override { ZSTD_freeDCtx(context_); }

  std::optional<size_t> Decode(absl::string_view& packed, std::span<char> out) override {
    if (between_frames_ && packed.empty()) return 0;
    ZSTD_inBuffer from{packed.data(), packed.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const size_t result = ZSTD_decompressStream(context_, &to, &from);
    if (ZSTD_isError(result) != 0) return std::nullopt;
    packed.remove_prefix(from.pos);
    between_frames_ = result == 0;
    return to.pos;
  }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

}  // namespace

Input::Input(Path path, Descriptor file)
    : path_(std::move(path)),
      file_(std::move(file)),
      reading_(std::make_unique<Task>("Reading " + path_.filename().string(), SizeOf(path_))) {}
Input::Input(Input&&) noexcept = default;
Input::~Input() = default;

absl::StatusOr<Input> Input::Open(const Path& path) {
  Descriptor file(path, O_RDONLY);
  if (!file.ok()) return FileError("open", path, errno);
  fcntl(file.get(), F_SETFL, 0);  // A pipe's writer may be slower than we are.
  Input input(path, std::move(file));
  const absl::string_view start = input.Ahead(4);
  if (!input.status_.ok()) return input.status_;
  if (absl::StartsWith(start, "\x1f\x8b")) input.decoder_ = std::make_unique<GzipDecoder>();
  if (absl::StartsWith(start, "\x28\xb5\x2f\xfd")) input.decoder_ = std::make_unique<ZstdDecoder>();
  if (input.compressed()) {
    input.packed_.swap(input.buffer_);
    input.ended_ = false;
  }
  return input;
}

void Input::Fill(size_t size) {
  buffer_.erase(0, std::exchange(next_, 0));
  // More than was asked for, so that what is left over is moved seldom.
  while (!ended_ && buffer_.size() < 4 * size)
    ended_ = !(compressed() ? DecodeSome() : ReadSome(buffer_));
}

bool Input::ReadSome(std::string& bytes) {
  const size_t before = bytes.size();
  bytes.resize(before + kBlockBytes);
  const ssize_t size = TEMP_FAILURE_RETRY(read(file_.get(), &bytes[before], kBlockBytes));
  if (size < 0) status_ = FileError("read", path_, errno);
  bytes.resize(before + std::max<ssize_t>(0, size));
  reading_->Advance(bytes.size() - before);
  return size > 0;
}

bool Input::DecodeSome() {
  bool more = true;
  if (next_packed_ == packed_.size()) {
    packed_.clear();
    next_packed_ = 0;
    more = ReadSome(packed_);
  }
  absl::string_view packed = absl::string_view(packed_).substr(next_packed_);
  const size_t before = buffer_.size();
  buffer_.resize(before + kBlockBytes);
  const std::optional<size_t> size = decoder_->Decode(packed, std::span(buffer_).subspan(before));
  buffer_.resize(before + size.value_or(0));
  next_packed_ = packed_.size() - packed.size();
  if (size && (more || size > 0)) return true;
  if (!size) {
    status_.Update(
        absl::DataLossError(absl::StrCat(path_.string(), " has damaged compressed data")));
  } else if (!decoder_->between_frames()) {
    status_.Update(absl::OutOfRangeError(absl::StrCat(path_.string(), " is cut off")));
  }
  return false;
}

}  // namespace stepscope

// Protobuf's wire format, field by field. The generated classes would hold a whole trace as a tree
// of objects, at several times its size.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/strings/string_view.h"

namespace stepscope::wire {

enum class Type : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

struct Field {
  int number = 0;
  uint64_t integer = 0;     // Of a varint or fixed field.
  absl::string_view bytes;  // Of a string or message.

  int64_t signed_integer() const { return static_cast<int64_t>(integer); }
};

// Walks the fields of one message. Malformed input ends the walk and sets `*damaged`.
//
//   for (Reader reader(message, &damaged); reader.Next();) Use(reader.field());
class Reader {
 public:
  Reader(absl::string_view message, bool* damaged) : rest_(message), damaged_(damaged) {}

  [[gnu::always_inline]] bool Next() {
    if (rest_.empty() || *damaged_) return false;
    const uint64_t tag = TakeVarint();
    field_ = {.number = static_cast<int>(tag >> 3)};
    switch (static_cast<Type>(tag & 7)) {
      case Type::kVarint:
        field_.integer = TakeVarint();
        break;
      case Type::kFixed64:
        TakeFixed(sizeof(uint64_t));
        break;
      case Type::kFixed32:
        TakeFixed(sizeof(uint32_t));
        break;
      case Type::kBytes:
        field_.bytes = TakeBytes(TakeVarint());
        break;
      default:
        *damaged_ = true;
    }
    if (field_.number <= 0) *damaged_ = true;
    return !*damaged_;
  }

  const Field& field() const { return field_; }

 private:
  [[gnu::always_inline]] uint64_t TakeVarint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= static_cast<uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    *damaged_ = true;
    return 0;
  }

  absl::string_view TakeBytes(uint64_t size) {
    if (size > rest_.size()) *damaged_ = true;
    const absl::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

  void TakeFixed(size_t size) {
    const absl::string_view bytes = TakeBytes(size);
    std::memcpy(&field_.integer, bytes.data(), bytes.size());
  }

  absl::string_view rest_;
  bool* damaged_;
  Field field_;
};

// Builds one message. Zeros are written too, as the members of a oneof need.
class Writer {
 public:
  void Integer(int number, uint64_t value) {
    Tag(number, Type::kVarint);
    Varint(value);
  }

  void Fixed64(int number, uint64_t value) {
    Tag(number, Type::kFixed64);
    output_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void Double(int number, double value) { Fixed64(number, std::bit_cast<uint64_t>(value)); }

  void Bytes(int number, absl::string_view bytes) {
    Tag(number, Type::kBytes);
    Varint(bytes.size());
    output_.append(bytes.data(), bytes.size());
  }

  // Writes the message that `fill` writes. Its length comes first but is known last, so the rare
  // one that needs more than a byte for it is moved.
  template <typename Fill>
  void Message(int number, const Fill& fill) {
    Tag(number, Type::kBytes);
    output_.push_back(0);
    const size_t start = output_.size();
    fill();
    Writer length;
    length.Varint(output_.size() - start);
    output_.replace(start - 1, 1, length.output_);
  }

  std::string Finish() && { return std::move(output_); }

 private:
  void Tag(int number, Type type) { Varint(number << 3 | static_cast<int>(type)); }

  void Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) output_.push_back(static_cast<char>(value | 0x80));
    output_.push_back(static_cast<char>(value));
  }

  std::string output_;
};

}  // namespace stepscope::wire

#include "base/text.h"

#include <gtest/gtest.h>

namespace stepscope {
namespace {

TEST(Text, ValidUtf8KeepsCharactersAndReplacesTheRest) {
  EXPECT_EQ(ValidUtf8("données 数据 \U0001F525"), "données 数据 \U0001F525");
  EXPECT_EQ(ValidUtf8("a\xff-"), "a\uFFFD-");
  EXPECT_EQ(ValidUtf8("\xc0\xaf"), "\uFFFD\uFFFD");            // Overlong.
  EXPECT_EQ(ValidUtf8("\xed\xa0\x80"), "\uFFFD\uFFFD\uFFFD");  // A surrogate.
  EXPECT_EQ(ValidUtf8("\xe6\x95"), "\uFFFD\uFFFD");            // Cut off.
}

TEST(Text, PrintableSpellsOutWhatWouldSteerATerminal) {
  EXPECT_EQ(Printable("a\x1b[2J\n\xc2\x9b"), "a\\x1b[2J\\x0a\\x9b");
}

TEST(Text, ShortenCutsBetweenCharacters) {
  EXPECT_EQ(Shorten("short", 5), "short");
  EXPECT_EQ(Shorten("数据数据", 8), "数...");
}

TEST(Text, NumbersReadWell) {
  EXPECT_EQ(FormatDuration(0.042), "42 us");
  EXPECT_EQ(FormatDuration(9.996), "10.0 ms");
  EXPECT_EQ(FormatDuration(104.4), "104 ms");
  EXPECT_EQ(FormatDuration(999.7), "1.00 s");
  EXPECT_EQ(FormatDuration(750e3), "12.5 min");
  EXPECT_EQ(CountOf(1, "step"), "1 step");
  EXPECT_EQ(CountOf(1234567, "process", "processes"), "1,234,567 processes");
}

TEST(ParseBytes, TakesSizesAsPeopleWriteThem) {
  EXPECT_EQ(ParseBytes("500MB"), 500'000'000U);
  EXPECT_EQ(ParseBytes("1.5 g"), 1'500'000'000U);
  EXPECT_EQ(ParseBytes("2GiB"), 2U << 30);
  EXPECT_EQ(ParseBytes("123"), 123U);
  for (const char* wrong : {"", "MB", "-1G", "nan", "inf", "1e30", "5iB", "5 parsecs"})
    EXPECT_EQ(ParseBytes(wrong), std::nullopt) << wrong;
}

}  // namespace
}  // namespace stepscope

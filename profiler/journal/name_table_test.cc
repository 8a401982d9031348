#include "profiler/journal/name_table.h"

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace stepscope::journal {
namespace {

TEST(NameTable, TellsKindsAndTextsApart) {
  const auto names = std::make_unique<NameTable>();
  const NameId op = names->Intern(SpanKind::kOp, "aten::mm");
  EXPECT_EQ(names->Intern(SpanKind::kOp, "aten::mm"), op);
  EXPECT_NE(names->Intern(SpanKind::kRange, "aten::mm"), op);
  EXPECT_NE(names->Intern(SpanKind::kOp, "aten::mv"), op);
  EXPECT_EQ(names->text(names->Intern(SpanKind::kOp, "")), "");
  EXPECT_EQ(names->text(names->Intern(SpanKind::kOp, std::string(5000, 'x'))).size(),
            kMaxNameBytes);
}

TEST(NameTable, AFullTableKeepsWhatItHas) {
  const auto names = std::make_unique<NameTable>();
  const NameId first = names->Intern(SpanKind::kOp, "first");
  for (size_t i = 0; i < NameTable::kCapacity; ++i) names->Intern(SpanKind::kOp, std::to_string(i));
  EXPECT_EQ(names->Intern(SpanKind::kOp, "one more"), NameTable::kOverflow);
  EXPECT_EQ(names->Intern(SpanKind::kOp, "first"), first);
}

TEST(NameTable, RacingThreadsAgree) {
  constexpr int kNames = 5000;
  const auto names = std::make_unique<NameTable>();
  std::vector<std::vector<NameId>> ids(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(ids.size());
    for (std::vector<NameId>& own : ids) {
      threads.emplace_back([&] {
        for (int i = 0; i < kNames; ++i)
          own.push_back(names->Intern(SpanKind::kOp, std::to_string(i)));
      });
    }
  }
  for (const std::vector<NameId>& own : ids) EXPECT_EQ(own, ids[0]);
  for (int i = 0; i < kNames; ++i) EXPECT_EQ(names->text(ids[0][i]), std::to_string(i));
}

}  // namespace
}  // namespace stepscope::journal

#include "remote/doorman.h"

#include <openssl/crypto.h>

#include "base/text.h"
#include "profiler/journal/clock.h"

namespace stepscope {
namespace {

// A collector has a lower limit of its own. This one counts those still being sent, too.
constexpr size_t kMostVisits = 8;
constexpr Nanos kLongestStall = 60 * kSecond;

}  // namespace

Wish Doorman::Visit::wish() const {
  if (context_.IsCancelled()) return Wish::kAbandon;
  return terminated_ ? Wish::kEnd : Wish::kGoOn;
}

void Doorman::Visit::NoteLife() { last_life_ = journal::ReadClockNs(CLOCK_MONOTONIC); }

grpc::Status Doorman::Admit(grpc::ServerContext& context, const std::string& session,
                            absl::FunctionRef<absl::Status(Visit&)> serve) {
  if (grpc::Status status = Authenticate(context); !status.ok()) return status;
  std::unique_lock lock(mutex_);
  if (visits_.size() >= kMostVisits)
    return {grpc::StatusCode::RESOURCE_EXHAUSTED, "it is busy with other captures"};
  const auto visit = visits_.emplace(visits_.end(), context, session);
  visit->NoteLife();
  lock.unlock();
  absl::Status status;
  try {
    status = serve(*visit);
  } catch (const std::exception& error) {
    status = absl::InternalError(error.what());
  }
  lock.lock();
  visits_.erase(visit);
  return {static_cast<grpc::StatusCode>(status.code()), ValidUtf8(status.message())};
}

grpc::Status Doorman::Terminate(const grpc::ServerContext& context, const std::string& session) {
  if (grpc::Status status = Authenticate(context); !status.ok()) return status;
  const std::scoped_lock lock(mutex_);
  for (Visit& visit : visits_) {
    if (!session.empty() && visit.session_ == session) visit.terminated_ = true;
  }
  return grpc::Status::OK;
}

void Doorman::CancelStalled() {
  const std::scoped_lock lock(mutex_);
  for (const Visit& visit : visits_) {
    if (journal::ReadClockNs(CLOCK_MONOTONIC) - visit.last_life_ > kLongestStall)
      visit.context_.TryCancel();
  }
}

grpc::Status Doorman::Authenticate(const grpc::ServerContext& context) const {
  if (token_.empty()) return grpc::Status::OK;
  const std::string expected = "Bearer " + token_;
  const auto given = context.client_metadata().find("authorization");
  if (given == context.client_metadata().end())
    return {grpc::StatusCode::UNAUTHENTICATED, "it needs a token"};
  if (given->second.size() == expected.size() &&
      CRYPTO_memcmp(given->second.data(), expected.data(), expected.size()) == 0) {
    return grpc::Status::OK;
  }
  return {grpc::StatusCode::UNAUTHENTICATED, "the token is wrong"};
}

}  // namespace stepscope

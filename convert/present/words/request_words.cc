// The words and advice for a server's findings.
#include "convert/present/words/request_words.h"

#include "absl/strings/str_cat.h"
#include "base/interval.h"
#include "base/text.h"
#include "convert/present/words/finding_words.h"

namespace stepscope {
namespace {

struct QueueWords {
  const char* name;
  const char* remedy;
};

QueueWords WordsForQueue(Category category) {
  switch (category) {
    case proto::QUEUE_SOCKET:
      return {
          "waiting for the server to accept the request",
          "The server was busy when the requests arrived. If an async handler computes, hand that "
          "work to a thread; otherwise add threads or worker processes, if there are spare cores."};
    case proto::QUEUE_POOL:
      return {"waiting for a thread of a pool",
              "Batch the waiting requests into one model call, or enlarge the pool, if there are "
              "spare cores."};
    case proto::QUEUE_LOOP:
      return {"waiting for the event loop",
              "Hand the work of async handlers to a thread, or add worker processes, if there are "
              "spare cores."};
    default:
      return {"waiting for another request's lock",
              "Hold the lock for a shorter time, or run the waiting requests as one batch."};
  }
}

}  // namespace

FindingWords WordsFor(const Queueing& queueing, const Finding& finding, const SteadyState&) {
  const QueueWords words = WordsForQueue(finding.category);
  return {.culprit = words.name,
          .advice = absl::StrCat(
              "Up to ", CountOf(static_cast<double>(queueing.most_in_flight), "request"),
              " were in flight, and each takes ", FormatDuration(ToMs(queueing.service_ns)),
              " apart from its waiting. ", words.remedy,
              " Whatever shortens a request shortens the queue.")};
}

std::optional<std::string> AdviseOnRequest(const SteadyState& steady, const Culprit& culprit) {
  if (!steady.totals().has_serving()) return std::nullopt;
  switch (culprit.category) {
    case proto::HOST_PYTHON:
      return "Requests run this code outside the model's ops. Make it faster, move work that is "
             "the same for all requests to start-up, or postpone work until the response has been "
             "sent.";
    case proto::HOST_BLOCKED:
    case proto::HOST_IO:
      return "Requests wait here. Run independent calls concurrently, cache what they fetch, or "
             "postpone work until the response has been sent. If they wait for another task, such "
             "as one that gathers batches, shorten that task's waits.";
    case proto::HOST_GIL:
      return "The threads of one process take turns to run Python. Serve from several worker "
             "processes, or run requests through the model as one batch.";
    case proto::HOST_PREEMPTED:
      return "The model's ops are ready to run but no CPU core is free. Each concurrent request "
             "starts its own threads for ops. Run fewer requests at once, lower "
             "torch.set_num_threads(), or stop other programs on this machine.";
    case proto::LAUNCH_DISPATCH:
      return "This is the fixed overhead of calling each op, however small the op is. Run several "
             "requests as one batch, or compile the model.";
    case proto::KERNEL_CPU:
      return "These ops run outside the model's modules. If a Python loop calls them, replace it "
             "with one batched op. Move work that is the same for all requests to start-up.";
    default:
      return std::nullopt;
  }
}

}  // namespace stepscope

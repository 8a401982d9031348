#pragma once

#include "protos/capture_service.grpc.pb.h"
#include "remote/doorman.h"
#include "remote/shared_port.h"

namespace stepscope {

// For `stepscope capture` and `stepscope top`.
class OwnService final : public proto::CaptureService::Service {
 public:
  OwnService(Doorman& doorman, const SharedPort& port) : doorman_(doorman), port_(port) {}

  grpc::Status Capture(grpc::ServerContext* context, const proto::CaptureRequest* request,
                       grpc::ServerWriter<proto::CapturePart>* writer) override;
  grpc::Status Glance(grpc::ServerContext* context, const proto::GlanceRequest* request,
                      Report* response) override;

 private:
  Doorman& doorman_;
  const SharedPort& port_;
};

}  // namespace stepscope

// What Linux knows of this process and its forwarding thread, which a controller on another host could not read.
#pragma once

#include <google/protobuf/struct.pb.h>

namespace p4vs {

// Each forwarding thread, with the receive queues that it reads.
void DescribeCores(google::protobuf::ListValue *list);
void DescribeProcess(google::protobuf::Struct *object);

} // namespace p4vs

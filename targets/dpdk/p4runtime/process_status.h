// What Linux knows of this process and its forwarding thread, which a controller on another host could not read.
#pragma once

#include <google/protobuf/struct.pb.h>

namespace p4vs {

void DescribeProcess(google::protobuf::Struct *object);

} // namespace p4vs

// AMD's GPUs go by three numbers: the driver's node, which counts CPUs too; HIP's device, which
// depends on *_VISIBLE_DEVICES; and their order in the machine, which the trace uses. These
// functions give the name of a device by each way to find it, without calling HIP.
#ifndef KL_RECORD_HIP_TOPOLOGY_H
#define KL_RECORD_HIP_TOPOLOGY_H

#include "base/compiler.h"

// Call it as HIP starts, since that is when HIP reads the variables.
void kl_hip_read_topology(void);

bool kl_hip_has_devices(void);

// 0 if there is no such device.
uint32_t kl_hip_name_device(int number);
uint32_t kl_hip_name_location(uint32_t domain, uint32_t location);

// Makes up a device if the driver lists no such node.
uint32_t kl_hip_name_node(int node);

#endif

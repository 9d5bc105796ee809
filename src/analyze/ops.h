// Which rows of rocpd_op are kernels and which are copies, in the words of each RPD back end.
#ifndef KL_ANALYZE_OPS_H
#define KL_ANALYZE_OPS_H

// Parts of SQL. `Task` is a kernel in a HIP graph.
#define KL_KERNEL_TYPES                                                                            \
	"FROM rocpd_string WHERE string IN ('KernelExecution', 'Task', 'ConcurrentKernel', "       \
	"'Kernel')"
#define KL_COPY_TYPES                                                                              \
	"FROM rocpd_string WHERE string GLOB 'Copy*' OR string GLOB 'MEMORY_COPY*'"                \
	" OR string IN ('FillBuffer', 'Memcpy', 'Memset')"
// A barrier only waits for other work. `Marker` is HIP's word for it.
#define KL_BARRIER_TYPES "FROM rocpd_string WHERE string IN ('Barrier', 'Marker', 'InternalMarker')"

#define KL_OP_IS_KERNEL "opType_id IN (SELECT id " KL_KERNEL_TYPES ")"
#define KL_OP_IS_COPY "opType_id IN (SELECT id " KL_COPY_TYPES ")"

#endif

// How a call of MPI involves other ranks. Traces store these numbers.
#ifndef KL_BASE_MANNER_H
#define KL_BASE_MANNER_H

enum kl_manner {
	KL_MANNER_SEND,
	KL_MANNER_RECEIVE,
	KL_MANNER_REMOTE, // One-sided.
	// Collectives:
	KL_MANNER_STARTED,    // It does not block.
	KL_MANNER_COLLECTIVE, // A member may leave before another has come.
	KL_MANNER_BARRIER,    // None can.
	KL_MANNER_COUNT,
};

#endif

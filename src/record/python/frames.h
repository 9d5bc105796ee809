// Lets stacks have Python frames.
#ifndef KL_RECORD_PYTHON_FRAMES_H
#define KL_RECORD_PYTHON_FRAMES_H

// For a recording that has just been joined, and after a fork. Call it from a Python function.
void kl_frames_offer(void);
void kl_frames_withdraw(void);

#endif

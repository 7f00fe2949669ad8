// What a kernel on the CPU asks of the imitation: its place in the grid, barriers, shuffles and copies.
#pragma once

struct Index {
    unsigned x;
};
extern __thread Index threadIdx, blockIdx, blockDim;

namespace imitation {

constexpr unsigned WARP_LANES = 32;

// What one lane shows to the rest of its warp.
struct Offer {
    double values[3];
};

// The running thread block's dynamic shared memory.
extern __thread void *shared_memory;

// Waits for every thread of the thread block that has not returned.
void block_barrier();

// Waits for the whole warp, and gives each lane's offer. They last until the caller's next exchange.
const Offer *exchange(Offer offer);

// `cp.async`. The destination holds NaNs until its group is awaited, so an early or a late read shows.
void start_copy(void *to, const void *from, unsigned bytes);
void end_copies();
void await_copies(unsigned pending_groups);

// A kernel, called with the address of its one argument.
using Entry = void(const void *argument);

// Runs the thread blocks one after the other, on the calling thread.
void run_grid(Entry *entry, const void *argument, unsigned blocks, unsigned threads, unsigned shared_bytes);

} // namespace imitation

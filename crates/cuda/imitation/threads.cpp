// The threads of a thread block, as fibres on one thread of the CPU.
//
// A warp runs as far as it can before the next one starts, and thread blocks alternate between
// ascending and descending order. So a missing barrier usually changes the result.

// The checked `longjmp` refuses to change stacks.
#undef _FORTIFY_SOURCE

#include "threads.h"

#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>
#include <ucontext.h>
#include <vector>

#include "memory.h"

__thread Index threadIdx, blockIdx, blockDim;

namespace imitation {

__thread void *shared_memory;

namespace {

constexpr size_t STACK_BYTES = 64 << 10;

enum class State { AtExchange, AtBarrier, Returned };

struct Copy {
    void *to;
    const void *from;
    unsigned bytes, group;
};

struct Fibre {
    std::unique_ptr<char[]> stack{new char[STACK_BYTES]};
    jmp_buf registers;
    State state;
    std::deque<Copy> copies;
    unsigned groups, exchanges;
};

thread_local std::deque<Fibre> fibres;
__thread Fibre *running;
__thread jmp_buf scheduler;
__thread Entry *kernel;
__thread const void *kernel_argument;
// Two sets, since one lane may reach its next exchange before another has read the last.
__thread Offer offers[2][WARP_LANES];

[[noreturn]] void fail(const char *reason) {
    std::fprintf(stderr, "imitation: %s, in thread block %u\n", reason, blockIdx.x);
    std::abort();
}

// `swapcontext` would do, but it makes a system call each time.
void switch_stacks(jmp_buf from, jmp_buf to) {
    if (!_setjmp(from)) _longjmp(to, 1);
}

void suspend(State state) {
    running->state = state;
    switch_stacks(running->registers, scheduler);
}

void run_kernels() {
    for (;;) {
        suspend(State::Returned);
        running->copies.clear();
        running->groups = running->exchanges = 0;
        kernel(kernel_argument);
    }
}

void add_fibre() {
    running = &fibres.emplace_back();
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {running->stack.get(), 0, STACK_BYTES};
    makecontext(&context, run_kernels, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

// The `step`th of `count` items to be run.
unsigned in_turn(unsigned step, unsigned count) { return blockIdx.x % 2 ? count - 1 - step : step; }

// Runs a warp to its next barrier or its end. `is_starting` makes it begin the kernel.
bool warp_reaches_barrier(unsigned warp, bool is_starting) {
    for (;; is_starting = false) {
        unsigned at_exchange = 0, at_barrier = 0;
        for (unsigned step = 0; step < WARP_LANES; step++) {
            threadIdx.x = warp * WARP_LANES + in_turn(step, WARP_LANES);
            running = &fibres[threadIdx.x];
            if (is_starting || running->state != State::Returned) switch_stacks(scheduler, running->registers);
            at_exchange += running->state == State::AtExchange;
            at_barrier += running->state == State::AtBarrier;
        }
        if (at_exchange == 0) return at_barrier > 0;
        if (at_exchange < WARP_LANES) fail("only part of a warp reached a shuffle");
    }
}

void run_block() {
    const unsigned warps = blockDim.x / WARP_LANES;
    for (bool is_starting = true, is_waiting = true; is_waiting; is_starting = false) {
        is_waiting = false;
        for (unsigned step = 0; step < warps; step++) is_waiting |= warp_reaches_barrier(in_turn(step, warps), is_starting);
    }
}

} // namespace

void block_barrier() { suspend(State::AtBarrier); }

const Offer *exchange(Offer offer) {
    Offer *set = offers[running->exchanges++ % 2];
    set[threadIdx.x % WARP_LANES] = offer;
    suspend(State::AtExchange);
    return set;
}

void start_copy(void *to, const void *from, unsigned bytes) {
    if ((size_t(to) | size_t(from)) % bytes) fail("a copy is not aligned");
    fill_with_nans(to, bytes);
    running->copies.push_back({to, from, bytes, running->groups});
}

void end_copies() { running->groups++; }

void await_copies(unsigned pending_groups) {
    auto &copies = running->copies;
    for (; !copies.empty() && copies.front().group + pending_groups < running->groups; copies.pop_front())
        std::memcpy(copies.front().to, copies.front().from, copies.front().bytes);
}

void run_grid(Entry *entry, const void *argument, unsigned blocks, unsigned threads, unsigned shared_bytes) {
    if (threads % WARP_LANES) fail("the threads are not whole warps");
    while (fibres.size() < threads) add_fibre();
    GuardedMemory shared(shared_bytes);
    kernel = entry, kernel_argument = argument, shared_memory = shared.start(), blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        fill_with_nans(shared_memory, shared_bytes);
        run_block();
    }
}

} // namespace imitation

// The only inline PTX. The imitation of the driver has its own version of this file.

// Starts a copy from global to shared memory that passes through no register.
template <class Value> __device__ void start_copy(Value *to, const Value *from) {
    u32 address = __cvta_generic_to_shared(to);
    if constexpr (sizeof(Value) == 16)
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(address), "l"(from) : "memory");
    else
        asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2;" ::"r"(address), "l"(from), "n"(sizeof(Value))
                     : "memory");
}

// Makes one group of the copies started since the last.
__device__ inline void end_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most `PENDING` groups are under way, in every thread of the thread block.
template <int PENDING> __device__ void await_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
    __syncthreads();
}

// Extends a warp's 16 by 8 chains by 4 terms, on the tensor cores. A lane holds two sums of each of two rows.
__device__ inline void multiply_fragments(double *upper, double *lower, const double *left, double right) {
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
        : "d"(left[0]), "d"(left[1]), "d"(right));
}

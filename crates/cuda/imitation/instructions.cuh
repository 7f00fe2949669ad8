// Stands in for `kernels/instructions.cuh`, the only inline PTX.

template <class Value> void start_copy(Value *to, const Value *from) { imitation::start_copy(to, from, sizeof(Value)); }

inline void end_copies() { imitation::end_copies(); }

template <int PENDING> void await_copies() {
    imitation::await_copies(PENDING);
    __syncthreads();
}

// The fragments of `mma.m16n8k4` in the PTX manual: lane `4 * i + k` holds term `k` of left rows `i` and
// `i + 8` and of right column `i`, and the sums of those rows for columns `2 * k` and `2 * k + 1`.
// That the terms are taken in order is an assumption here, which only a GPU can confirm.
inline void multiply_fragments(double *upper, double *lower, const double *left, double right) {
    const imitation::Offer *lanes = imitation::exchange({left[0], left[1], right});
    const unsigned row = threadIdx.x % imitation::WARP_LANES / 4, first_column = threadIdx.x % 4 * 2;
    for (unsigned column = 0; column < 2; column++)
        for (unsigned term = 0; term < 4; term++) {
            const double *rows = lanes[4 * row + term].values, factor = lanes[4 * (first_column + column) + term].values[2];
            upper[column] = fma(rows[0], factor, upper[column]);
            lower[column] = fma(rows[1], factor, lower[column]);
        }
}

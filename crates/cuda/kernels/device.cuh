// What every kernel shares. `real`, `SIZE`, the order's constants, the argument structs, exp, log
// and the element-wise losses come before this file, written from the Rust source by `src/compile`.

// Values that move together, in one instruction.
template <int N> struct alignas(N * sizeof(real)) Pack {
    real at[N];
};
constexpr int LANES = 16 / sizeof(real);
using Vector = Pack<LANES>;

extern __shared__ Vector shared[];

constexpr u32 WARP = 32, WHOLE_WARP = ~0u;

__device__ inline u64 thread_in_grid() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }

// The row of the matrix that stands at `position`, or the batch's last.
__device__ inline u64 row_at(const Batch &batch, u32 position) {
    position = min(position, batch.count - 1);
    return batch.picked ? batch.picked[position] : batch.first + position;
}

// Adds chain `l + 8` to chain `l`, then `l + 4`, `l + 2` and `l + 1`.
template <class Number> __device__ Number braid(Number *strands) {
#pragma unroll
    for (int half = STRANDS / 2; half > 0; half /= 2)
#pragma unroll
        // With `half` as its end this loop is not unrolled, and the strands leave the registers.
        for (int strand = 0; strand < STRANDS / 2; strand++)
            if (strand < half) strands[strand] += strands[strand + half];
    return strands[0];
}

// The block tree over `count <= N` nodes. Zeros fill it up to a power of two, and move no sum.
template <int N, class Number> __device__ Number tree(const Number *nodes, u64 stride, u32 count) {
    Number sums[N];
#pragma unroll
    for (int node = 0; node < N; node++) sums[node] = node < count ? nodes[node * stride] : 0;
#pragma unroll
    for (int step = 1; step < N; step *= 2)
#pragma unroll
        for (int node = 0; node < N; node += 2 * step) sums[node] += sums[node + step];
    return sums[0];
}

// Many outputs: arithmetic is the limit, so scores and gradient are two tiled matrix products.
//
// A thread block computes `TILE` rows or features by `SIZE` outputs. Slices of `DEPTH` terms queue
// in shared memory, and each step's operands are loaded during the step before. After every 256
// terms the chains leave the registers and join the earlier ones, which are still in the L2 cache.
// Every buffer is padded to whole tiles, so nothing here checks a bound.

constexpr int PANEL = SIZE, LEFT_PITCH = TILE + PADDING, RIGHT_PITCH = PANEL + PADDING;
constexpr int STAGE = DEPTH * (LEFT_PITCH + RIGHT_PITCH);
static_assert(RUN == BLOCK && BLOCK % DEPTH == 0);

// Copies `DEPTH` lines of `LENGTH` values.
template <int LENGTH, int PITCH> __device__ void copy_lines(real *to, const real *from, u32 stride) {
    constexpr int SHARERS = Sums::THREADS / DEPTH, VECTORS = LENGTH / LANES;
    const u32 line = threadIdx.x / SHARERS, first = threadIdx.x % SHARERS;
    to += line * PITCH + first * LANES, from += line * stride + first * LANES;
#pragma unroll
    for (int vector = 0; vector < VECTORS; vector += SHARERS)
        if (vector + SHARERS <= VECTORS || first < VECTORS - vector)
            start_copy((Vector *)to + vector, (const Vector *)from + vector);
}

// Copies `DEPTH` features of `TILE` rows, a line for each feature. Neighbours share a 32-byte sector.
__device__ inline void copy_turned(real *to, const real *from, u32 stride) {
    constexpr int SHARERS = 2 * LANES, ROWS = Sums::THREADS / SHARERS;
    const u32 first_row = threadIdx.x / SHARERS, first = threadIdx.x % SHARERS;
    to += first * LEFT_PITCH + first_row, from += u64(first_row) * stride + first;
#pragma unroll
    for (int row = 0; row < TILE; row += ROWS, from += u64(ROWS) * stride)
#pragma unroll
        for (int feature = 0; feature < DEPTH; feature += SHARERS)
            start_copy(to + feature * LEFT_PITCH + row, from + feature);
}

template <bool SCORES> __device__ void product(const Product &job) {
    const u32 panel = blockIdx.x % job.panels, tile = blockIdx.x / job.panels % job.tiles;
    const u32 group = blockIdx.x / job.panels / job.tiles, first_term = group * job.group_terms;
    const u32 slices = (min(job.group_terms, job.terms - first_term) + DEPTH - 1) / DEPTH;
    const u32 columns = job.panels * PANEL;
    const real *left = job.x + (SCORES ? u64(tile) * TILE * job.stride : u64(first_term) * job.stride + tile * TILE);
    const real *right = job.right + u64(first_term) * columns + panel * PANEL;
    real *const out = job.out + group * job.group_stride + u64(tile) * TILE * columns + panel * PANEL;
    real *const stages = (real *)shared;

    auto fetch = [&](u32 slice, real *stage) {
        if (slice < slices) {
            if constexpr (SCORES)
                copy_turned(stage, left, job.stride);
            else
                copy_lines<TILE, LEFT_PITCH>(stage, left, job.stride);
            copy_lines<PANEL, RIGHT_PITCH>(stage + DEPTH * LEFT_PITCH, right, columns);
        }
        left += SCORES ? DEPTH : u64(DEPTH) * job.stride, right += u64(DEPTH) * columns;
        end_copies();
    };
#pragma unroll 1
    for (u32 slice = 0; slice < STAGES; slice++) fetch(slice, stages + slice * STAGE);
    await_copies<STAGES - 1>();

    Sums sums;
    Sums::Operands operands[2];
    real *stage = stages;
    auto load = [&](int step) {
        const int term = step * Sums::TERMS;
        sums.load<LEFT_PITCH, RIGHT_PITCH>(operands[step % 2], stage + term * LEFT_PITCH,
                                           stage + DEPTH * LEFT_PITCH + term * RIGHT_PITCH);
    };

#pragma unroll 1
    for (u32 chain = 0, slice = 0; slice < slices; chain++) {
        sums.each([](u32, u32, auto &values) { values = {}; });
        load(0);
#pragma unroll 1
        for (const u32 end = min(slices, slice + BLOCK / DEPTH); slice < end; slice++) {
            constexpr int STEPS = DEPTH / Sums::TERMS;
            static_assert(STEPS % 2 == 0);
#pragma unroll
            for (int step = 0; step < STEPS; step++) {
                if (step == STEPS - 1) {
                    await_copies<STAGES - 2>();
                    fetch(slice + STAGES, stage);
                    stage = stage == stages + (STAGES - 1) * STAGE ? stages : stage + STAGE;
                }
                load((step + 1) % STEPS);
                sums.extend(operands[step % 2]);
            }
        }

        // Earlier sums form a stack. Runs of features join it at once, and blocks as the tree says.
        u32 height = SCORES ? chain > 0 : __popc(chain);
        const u32 kept = SCORES || slice == slices ? 0 : __popc(chain + 1) - 1;
#pragma unroll 1
        for (; height > kept; height--) {
            const real *earlier = out + (height - 1) * job.stack_stride;
            sums.each([&](u32 row, u32 column, auto &values) {
                auto terms = *(decltype(&values))(earlier + u64(row) * columns + column);
#pragma unroll
                for (int lane = 0; lane < sizeof(values) / sizeof(real); lane++) values.at[lane] += terms.at[lane];
            });
        }
        real *top = out + kept * job.stack_stride;
        sums.each([&](u32 row, u32 column, auto &values) {
            auto copy = values;
            // A sum of its own lets the compiler keep the chains in any register bank.
#pragma unroll
            for (int lane = 0; lane < sizeof(values) / sizeof(real); lane++) copy.at[lane] += 0;
            *(decltype(&values))(top + u64(row) * columns + column) = copy;
        });
    }
}

extern "C" __global__ void __launch_bounds__(Sums::THREADS, Sums::RESIDENT) scores(const Product job) { product<true>(job); }
extern "C" __global__ void __launch_bounds__(Sums::THREADS, Sums::RESIDENT) gradient(const Product job) { product<false>(job); }

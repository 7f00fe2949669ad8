// A warp's share of a tile, on the f64 tensor cores. Hopper's take their terms in order, each by
// one fused multiply-add, so an instruction extends 16 by 8 chains.

struct Sums {
    static constexpr int ACROSS = SIZE == 128 ? 2 : 1, DOWN = 8 / ACROSS, THREADS = DOWN * ACROSS * WARP, RESIDENT = 1, TERMS = 4;
    static_assert(THREADS == TENSOR_THREADS);
    // Instructions down and across the warp's share.
    static constexpr int ROWS = TILE / 16 / DOWN, COLUMNS = SIZE / 8 / ACROSS;

    struct Operands {
        Pack<2> left[ROWS];
        real right[COLUMNS];
    };

    Pack<2> chains[ROWS][COLUMNS][2];
    const u32 quad = threadIdx.x % WARP / 4, member = threadIdx.x % 4;
    const u32 first_row = threadIdx.x / WARP % DOWN * ROWS * 16 + 2 * quad;
    const u32 first_column = threadIdx.x / WARP / DOWN * COLUMNS * 8;

    template <int LEFT_PITCH, int RIGHT_PITCH>
    __device__ void load(Operands &operands, const real *left, const real *right) const {
        left += member * LEFT_PITCH + first_row, right += member * RIGHT_PITCH + first_column + quad;
#pragma unroll
        for (int i = 0; i < ROWS; i++) operands.left[i] = *(const Pack<2> *)(left + 16 * i);
#pragma unroll
        for (int j = 0; j < COLUMNS; j++) operands.right[j] = right[8 * j];
    }

    __device__ void extend(const Operands &operands) {
#pragma unroll
        for (int j = 0; j < COLUMNS; j++)
#pragma unroll
            for (int i = 0; i < ROWS; i++)
                multiply_fragments(chains[i][j][0].at, chains[i][j][1].at, operands.left[i].at, operands.right[j]);
    }

    // Calls `visit(row, column, values)` on each pack of sums.
    template <class Visit> __device__ void each(Visit visit) {
#pragma unroll
        for (int i = 0; i < ROWS; i++)
#pragma unroll
            for (int half = 0; half < 2; half++)
#pragma unroll
                for (int j = 0; j < COLUMNS; j++)
                    visit(first_row + 16 * i + half, first_column + 8 * j + 2 * member, chains[i][j][half]);
    }
};

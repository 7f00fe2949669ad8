// A thread's share of a tile, by plain fused multiply-adds: 8 rows by an eighth of the panel.

struct Sums {
    static constexpr int ROWS = 8, ACROSS = 8, DOWN = TILE / ROWS, THREADS = ACROSS * DOWN, RESIDENT = 2, TERMS = 1;
    static_assert(THREADS == PLAIN_THREADS);
    // The thread's columns: whole vectors, then single values.
    static constexpr int COLUMNS = SIZE / ACROSS, WHOLE = COLUMNS / LANES * LANES;

    struct Operands {
        real left[ROWS], right[COLUMNS];
    };

    real chains[ROWS][COLUMNS];
    // Four neighbours form a square, so each vector has two readers, which halves its cost.
    const u32 across = threadIdx.x % 2 + threadIdx.x / 4 % (ACROSS / 2) * 2;
    const u32 down = threadIdx.x / 2 % 2 + threadIdx.x / (2 * ACROSS) * 2;

    __device__ u32 row(int index) const { return index / LANES * LANES * DOWN + down * LANES + index % LANES; }
    __device__ u32 column(int index) const { return index * ACROSS + across * (index < WHOLE ? LANES : 1); }

    template <int N> static __device__ void unpack(real *to, Pack<N> from) {
#pragma unroll
        for (int lane = 0; lane < N; lane++) to[lane] = from.at[lane];
    }

    template <int, int> __device__ void load(Operands &operands, const real *left, const real *right) const {
        // One address for each operand, and constant offsets from it.
        const Vector *rows = (const Vector *)left + down, *columns = (const Vector *)right + across;
#pragma unroll
        for (int i = 0; i < ROWS; i += LANES) unpack(operands.left + i, rows[i / LANES * DOWN]);
#pragma unroll
        for (int j = 0; j < WHOLE; j += LANES) unpack(operands.right + j, columns[j / LANES * ACROSS]);
#pragma unroll
        for (int j = WHOLE; j < COLUMNS; j++) operands.right[j] = (right + across)[j * ACROSS];
    }

    // Back and forth, so that each instruction shares an operand with the one before. The direction
    // is the one in which the compiler leaves fewer operands in the same register bank.
    __device__ void extend(const Operands &operands) {
        constexpr bool ALONG_ROWS = WHOLE == COLUMNS || WHOLE == 0;
        constexpr int LINES = ALONG_ROWS ? ROWS : COLUMNS, LENGTH = ALONG_ROWS ? COLUMNS : ROWS;
#pragma unroll
        for (int line = 0; line < LINES; line++)
#pragma unroll
            for (int step = 0; step < LENGTH; step++) {
                int place = line % 2 ? LENGTH - 1 - step : step;
                int i = ALONG_ROWS ? line : place, j = ALONG_ROWS ? place : line;
                chains[i][j] = fma(operands.left[i], operands.right[j], chains[i][j]);
            }
    }

    template <int N, class Visit> __device__ void visit_pack(int i, int j, Visit visit) {
        Pack<N> values;
#pragma unroll
        for (int lane = 0; lane < N; lane++) values.at[lane] = chains[i][j + lane];
        visit(row(i), column(j), values);
        unpack(chains[i] + j, values);
    }

    // Calls `visit(row, column, values)` on each pack of sums.
    template <class Visit> __device__ void each(Visit visit) {
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
#pragma unroll
            for (int j = 0; j < WHOLE; j += LANES) visit_pack<LANES>(i, j, visit);
#pragma unroll
            for (int j = WHOLE; j < COLUMNS; j++) visit_pack<1>(i, j, visit);
        }
    }
};

// Few outputs: memory is the limit, so the matrix is read once.
//
// A thread block takes one block of rows, a tile at a time. While later tiles arrive:
//   1. scores:    a thread for each row, run of features and group of `SIZE` outputs;
//   2. residuals: a team for each row;
//   3. gradient:  a thread for each vector of features and group of outputs. Its chains stay in
//                 registers from tile to tile.

constexpr int GROUP = SIZE, RUN_VECTORS = RUN / LANES, STRAND_VECTORS = STRANDS / LANES;

__device__ inline real score_in_strands(const Vector *x, const Vector *weights, u32 vectors) {
    real strands[STRANDS] = {};
    auto take = [&](u32 first, int part) {
        Vector value = x[first + part], weight = weights[first + part];
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            real &strand = strands[part * LANES + lane];
            strand = fma(weight.at[lane], value.at[lane], strand);
        }
    };
    u32 first = 0;
#pragma unroll 2
    for (; first + STRAND_VECTORS <= vectors; first += STRAND_VECTORS)
#pragma unroll
        for (int part = 0; part < STRAND_VECTORS; part++) take(first, part);
#pragma unroll
    for (int part = 0; part < STRAND_VECTORS - 1; part++)
        if (first + part < vectors) take(first, part);
    return braid(strands);
}

// `weights` holds a vector for each output of the group, then those of the next features.
__device__ inline void score_chains(const Vector *x, const Vector *weights, u32 vectors, real *z, u32 line) {
    real chains[GROUP] = {};
#pragma unroll 4
    for (u32 vector = 0; vector < vectors; vector++) {
        Vector value = x[vector];
#pragma unroll
        for (int output = 0; output < GROUP; output++) {
            Vector weight = weights[vector * GROUP + output];
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) chains[output] = fma(weight.at[lane], value.at[lane], chains[output]);
        }
    }
#pragma unroll
    for (int output = 0; output < GROUP; output++) z[output * line] = chains[output];
}

__device__ inline void extend_gradient(Vector *chains, const Vector *x, u32 pitch, const real *z, u32 line, u32 rows) {
#pragma unroll 2
    for (u32 first = 0; first < rows; first += LANES) {
        Vector values[LANES];
#pragma unroll
        for (int row = 0; row < LANES; row++) values[row] = x[(first + row) * pitch];
#pragma unroll
        for (int output = 0; output < GROUP; output++) {
            Vector factors = *(const Vector *)(z + output * line + first);
#pragma unroll
            for (int row = 0; row < LANES; row++)
#pragma unroll
                for (int lane = 0; lane < LANES; lane++)
                    chains[output].at[lane] = fma(factors.at[row], values[row].at[lane], chains[output].at[lane]);
        }
    }
}

// Adds to one strand its terms from a tile that starts at the block's row `first`.
template <class Number> __device__ void extend_strand(Number &sum, u32 strand, const real *terms, u32 first, u32 rows) {
    Number value = sum;
#pragma unroll 2
    for (u32 row = (strand - first) % STRANDS; row < rows; row += STRANDS) value += terms[row];
    sum = value;
}

extern "C" __global__ void __launch_bounds__(MOST_THREADS) fused(const Fused job) {
    const Batch &batch = job.batch;
    const u32 threads = blockDim.x, vectors = batch.stride / LANES, outputs = batch.outputs;
    // Narrow rows leave most work to the first warp, so thread blocks differ in which one that is.
    const u32 thread = (threadIdx.x + blockIdx.x % (threads / WARP) * WARP) % threads;
    const u32 start = blockIdx.x * BLOCK, count = min(BLOCK, batch.count - start);
    const u32 pitch = job.pitch, line = job.line, run_stride = job.groups * GROUP * line;

    Vector *const weights = shared + job.weights_at;
    real *const biases = (real *)(shared + job.biases_at), *const z = (real *)(shared + job.scores_at);
    real *const losses = (real *)(shared + job.losses_at), *const bias_strands = (real *)(shared + job.bias_strands_at);
    double *const loss_strands = (double *)(shared + job.loss_strands_at);

#pragma unroll 1
    for (u32 output = 0; output < job.groups * GROUP; output++) {
        Vector *first = weights + output / GROUP * pitch * GROUP + output % GROUP;
#pragma unroll 1
        for (u32 feature = thread; feature < batch.stride; feature += threads) {
            real *weight = &first[feature / LANES * GROUP].at[feature % LANES];
            if (output < outputs && feature < batch.width)
                start_copy(weight, batch.parameters + output * batch.width + feature);
            else
                *weight = 0;
        }
    }
    if (thread < outputs) start_copy(biases + thread, batch.parameters + outputs * batch.width + thread);
    if (thread < STRANDS) loss_strands[thread] = 0;
#pragma unroll 1
    for (u32 strand = thread; strand < outputs * STRANDS; strand += threads) bias_strands[strand] = 0;

    // A thread keeps to one column of vectors, so the threads that cannot make up a row stay idle.
    const u32 copied_vector = thread % vectors, copied_row = thread / vectors, rows_at_once = threads / vectors;
    auto fetch = [&](u32 first, u32 stage) {
        if (first < count && copied_row < rows_at_once) {
            Vector *to = shared + (stage * job.tile_rows + copied_row) * pitch + copied_vector;
            const Vector *column = (const Vector *)batch.x + copied_vector;
            if (!batch.picked && first + job.tile_rows <= count) {
                const Vector *from = column + (batch.first + start + first + copied_row) * vectors;
#pragma unroll 4
                for (u32 row = copied_row; row < job.tile_rows; row += rows_at_once) {
                    start_copy(to, from);
                    to += rows_at_once * pitch, from += rows_at_once * vectors;
                }
            } else {
#pragma unroll 2
                for (u32 row = copied_row; row < job.tile_rows; row += rows_at_once, to += rows_at_once * pitch)
                    start_copy(to, column + row_at(batch, start + first + row) * vectors);
            }
        }
        end_copies();
    };
#pragma unroll 1
    for (u32 stage = 0; stage < job.stages; stage++) fetch(stage * job.tile_rows, stage);

    // Neighbours differ in their group, so they read the same features, which halves that traffic.
    const u32 group = thread % job.groups, place = thread / job.groups, places = threads / job.groups;
    const u32 row_bits = __popc(job.tile_rows - 1), team_row = thread / job.team;
    const Team team = {job.team, thread % job.team};
    Vector chains[GROUP] = {};

#pragma unroll 1
    for (u32 first = 0, stage = 0; first < count; first += job.tile_rows) {
        const u32 rows = min(job.tile_rows, count - first);
        const Vector *tile = shared + stage * job.tile_rows * pitch;
        const Row row(batch, start + first + min(team_row, job.tile_rows - 1));
        job.stages == 1 ? await_copies<0>() : job.stages == 2 ? await_copies<1>() : await_copies<2>();

        if (GROUP == 1 && batch.in_strands) {
            if (thread < job.tile_rows) z[thread] = score_in_strands(tile + thread * pitch, weights, vectors);
        } else if (place < places) {
#pragma unroll 1
            for (u32 item = place; item < job.runs << row_bits; item += places) {
                u32 run = item >> row_bits, position = item & (job.tile_rows - 1), from = run * RUN_VECTORS;
                score_chains(tile + position * pitch + from, weights + (group * pitch + from) * GROUP,
                             min(RUN_VECTORS, vectors - from), z + run * run_stride + group * GROUP * line + position, line);
            }
        }
        __syncthreads();

        if (team_row < job.tile_rows) {
            auto score = [&](u32 output) {
                real sum = z[output * line + team_row];
#pragma unroll 1
                for (u32 run = 1; run < job.runs; run++) sum += z[run * run_stride + output * line + team_row];
                return sum + biases[output];
            };
            real loss = residuals(batch, row, team, score, z + team_row, line);
            if (team.member == 0) losses[team_row] = loss;
        }
        __syncthreads();

        if (place < vectors && batch.wants_gradient)
            extend_gradient(chains, tile + place, pitch, z + group * GROUP * line, line, rows);
#pragma unroll 1
        for (u32 item = threads - 1 - thread; item < (outputs + 1) * STRANDS; item += threads) {
            u32 output = item / STRANDS, strand = item % STRANDS;
            if (output < outputs)
                extend_strand(bias_strands[item], strand, z + output * line, first, rows);
            else
                extend_strand(loss_strands[strand], strand, losses, first, rows);
        }
        __syncthreads();

        fetch(first + job.stages * job.tile_rows, stage);
        stage = stage + 1 == job.stages ? 0 : stage + 1;
    }

    real *node = job.nodes + blockIdx.x * job.layout.length;
    if (thread == outputs) *(double *)node = braid(loss_strands);
    if (thread < outputs) node[job.layout.biases + thread] = braid(bias_strands + thread * STRANDS);
#pragma unroll
    for (int member = 0; member < GROUP; member++) {
        u32 output = group * GROUP + member;
        if (place < vectors && output < outputs)
            ((Vector *)(node + job.layout.weights + output * job.layout.output_stride))[place] = chains[member];
    }
}

// What the tiled products need before and between them.

// Writes the weights as a line of `columns` outputs for each feature.
extern "C" __global__ void turn_weights(const Between job) {
    const u64 index = thread_in_grid(), feature = index / job.columns, output = index % job.columns;
    if (feature < job.batch.width && output < job.batch.outputs)
        job.out[index] = job.batch.parameters[output * job.batch.width + feature];
}

// Copies picked rows next to each other.
extern "C" __global__ void gather(const Between job) {
    const u64 index = thread_in_grid(), vectors = job.batch.stride / LANES, position = index / vectors;
    if (position < job.batch.count)
        ((Vector *)job.out)[index] = ((const Vector *)job.batch.x)[row_at(job.batch, position) * vectors + index % vectors];
}

// The scores of a single output, with a lane for each strand.
extern "C" __global__ void scores_in_strands(const Between job) {
    const u32 position = thread_in_grid() / STRANDS, strand = threadIdx.x % STRANDS;
    const real *x = job.batch.x + row_at(job.batch, position) * job.batch.stride;
    real sum = 0;
#pragma unroll 16
    for (u32 feature = strand; feature < job.batch.width; feature += STRANDS)
        sum = fma(job.batch.parameters[feature], x[feature], sum);
    for (int half = STRANDS / 2; half > 0; half /= 2) sum += __shfl_xor_sync(WHOLE_WARP, sum, half);
    if (strand == 0) job.scores[u64(position) * job.columns] = sum;
}

// Replaces scores by residuals. Softmax goes over a row three times, so rows that fit are staged.
extern "C" __global__ void replace_scores(const Between job) {
    const Batch &batch = job.batch;
    const u32 position = thread_in_grid() / job.team, vectors = (batch.outputs + LANES - 1) / LANES;
    const Team team = {job.team, threadIdx.x % job.team};
    const Row row(batch, position);
    const real *biases = batch.parameters + u64(batch.outputs) * batch.width;
    auto replace = [&](real *z) {
        auto score = [&](u32 output) { return z[output] + __ldg(biases + output); };
        real loss = residuals(batch, row, team, score, z, 1);
        if (team.member == 0) job.losses[position] = loss;
    };

    Vector *stored = (Vector *)(job.scores + u64(position) * job.columns);
    if (job.pitch == 0) return replace((real *)stored);
    Vector *staged = shared + threadIdx.x / job.team * job.pitch;
#pragma unroll 4
    for (u32 vector = team.member; vector < vectors; vector += team.size) start_copy(staged + vector, stored + vector);
    end_copies();
    await_copies<0>();
    replace((real *)staged);
    __syncwarp();
#pragma unroll 4
    for (u32 vector = team.member; vector < vectors; vector += team.size) stored[vector] = staged[vector];
}

template <class Number> __device__ Number sum_in_strands(const real *terms, u32 stride, u32 count) {
    Number strands[STRANDS] = {};
#pragma unroll 2
    for (u32 first = 0; first < count; first += STRANDS)
#pragma unroll
        for (int strand = 0; strand < STRANDS; strand++)
            strands[strand] += first + strand < count ? terms[u64(first + strand) * stride] : 0;
    return braid(strands);
}

// The loss and the biases' gradient of a group of blocks, with a warp for each block.
extern "C" __global__ void sum_rows(const Between job) {
    __shared__ double losses[MOST_GROUPED];
    __shared__ real sums[MOST_GROUPED][WARP];
    const u32 outputs = job.batch.outputs, parts = outputs / WARP + 1, blocks = blockDim.x / WARP;
    const u32 group = blockIdx.x / parts, block = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const u32 output = blockIdx.x % parts * WARP + lane, first = (group * blocks + block) * BLOCK;
    const u32 count = first < job.batch.count ? min(BLOCK, job.batch.count - first) : 0;

    if (output < outputs) sums[block][lane] = sum_in_strands<real>(job.scores + u64(first) * job.columns + output, job.columns, count);
    if (output == outputs) losses[block] = sum_in_strands<double>(job.losses + first, 1, count);
    __syncthreads();
    real *node = job.out + group * job.group_stride;
    if (block == 0 && output < outputs) node[job.biases + output] = tree<MOST_GROUPED>(&sums[0][lane], WARP, blocks);
    if (block == 0 && output == outputs) *(double *)node = tree<MOST_GROUPED>(losses, 1, blocks);
}

// `Loss::residuals`, with a team of neighbouring lanes for each row. The lanes share out the
// outputs, and only the sums over them are serial. A whole warp must call these together.

struct Row {
    const real *targets;
    real first_target, weight;
    // False for a row that only fills up a tile.
    bool live;

    __device__ Row(const Batch &batch, u32 position) {
        u64 row = row_at(batch, position);
        targets = batch.targets + row * batch.target_width;
        first_target = targets[0];
        weight = batch.weights ? batch.weights[row] : 1;
        live = position < batch.count;
    }
};

struct Team {
    // A power of two, and this lane's place.
    u32 size, member;

    // Adds the terms of the first `count` members to `total`, left to right.
    __device__ void add_in_order(real &total, real term, u32 count) const {
        if (size == 1) {
            total += term;
            return;
        }
        count = min(count, size);
#pragma unroll 4
        for (u32 other = 0; other < count; other++) total += __shfl_sync(WHOLE_WARP, term, other, size);
    }

    __device__ real across(real value, u32 distance) const { return __shfl_xor_sync(WHOLE_WARP, value, distance); }
};

template <class Score>
__device__ real softmax(u32 outputs, const Row &row, Team team, Score score, real *z, u32 stride) {
    real top = -INFINITE;
#pragma unroll 2
    for (u32 output = team.member; output < outputs; output += team.size)
        top = fmax(top, z[output * stride] = score(output));
#pragma unroll 1
    for (u32 distance = 1; distance < team.size; distance *= 2) top = fmax(top, team.across(top, distance));

    const u32 label = row.first_target;
    real wrong = 0, right = 0, right_score = 0;
#pragma unroll 2
    for (u32 first = 0; first < outputs; first += team.size) {
        u32 output = first + team.member;
        real e = 0;
        if (output < outputs) {
            real lowered = z[output * stride] - top;
            z[output * stride] = e = exponential(lowered);
            if (output == label) right = e, right_score = lowered, e = 0;
        }
        team.add_in_order(wrong, e, outputs - first);
    }
    if (team.size > 1) {
        right = __shfl_sync(WHOLE_WARP, right, label, team.size);
        right_score = __shfl_sync(WHOLE_WARP, right_score, label, team.size);
    }

    real sum = wrong + right, inverse = 1 / sum;
#pragma unroll 2
    for (u32 output = team.member; output < outputs; output += team.size) {
        real residual = (output == label ? -wrong : z[output * stride]) * inverse * row.weight;
        z[output * stride] = row.live ? residual : 0;
    }
    return (fma(wrong - (sum - right), inverse, logarithm(sum)) - right_score) * row.weight;
}

// Writes a row's residuals to `z`, `stride` apart, and returns its loss. `score` may read from `z`.
template <class Score>
__device__ real residuals(const Batch &batch, const Row &row, Team team, Score score, real *z, u32 stride) {
    if (batch.loss == SOFTMAX) return softmax(batch.outputs, row, team, score, z, stride);
    real total = 0;
#pragma unroll 1
    for (u32 first = 0; first < batch.outputs; first += team.size) {
        u32 output = first + team.member;
        real loss = 0;
        if (output < batch.outputs) {
            real y = batch.target_width < batch.outputs ? real(row.first_target == real(output))
                     : output == 0                      ? row.first_target
                                                        : row.targets[output];
            real residual = score(output);
            if (batch.target_width > batch.outputs) residual += row.targets[1];
            loss = elementwise_loss(batch, residual, y);
            z[output * stride] = row.live ? residual * row.weight : 0;
        }
        team.add_in_order(total, loss, batch.outputs - first);
    }
    return total * row.weight;
}

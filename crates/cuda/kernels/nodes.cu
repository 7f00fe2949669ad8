// Adding the tree's nodes, and using its root.

// Replaces the first of every `FAN_IN` nodes by their sum.
extern "C" __global__ void fold(const Fold job) {
    const u64 index = thread_in_grid(), first = index / job.length * FAN_IN, column = index % job.length;
    if (first >= job.count) return;
    const u32 count = min(u64(FAN_IN), job.count - first);
    real *node = job.nodes + first * job.stride;
    if (column == 0)
        *(double *)node = tree<FAN_IN>((double *)node, job.stride * sizeof(real) / sizeof(double), count);
    else if (column >= LANES)
        node[column] = tree<FAN_IN>(node + column, job.stride, count);
}

// The root's sum for the parameter at `index`.
__device__ inline real sum_for(const Root &root, u64 index) {
    const u64 output = index / root.width, feature = index % root.width;
    if (output >= root.outputs) return root.node[root.layout.biases + index - root.outputs * root.width];
    return root.node[root.layout.weights + output * root.layout.output_stride + feature * root.layout.feature_stride];
}

// Writes the gradient, laid out like the parameters.
extern "C" __global__ void unpack(const Root root) {
    const u64 index = thread_in_grid();
    if (index < root.outputs * (root.width + 1)) root.out[index] = sum_for(root, index);
}

// `Step::apply`.
extern "C" __global__ void update(const Update step) {
    const Root &root = step.root;
    const u64 index = thread_in_grid(), weights = root.outputs * root.width;
    const real rate = step.rate, keep = step.keep, threshold = step.threshold;
    if (index < weights) {
        real scale = step.scale[index % root.width];
        real weight = fma(sum_for(root, index) * scale, rate * scale, root.out[index] * keep), amount = threshold * scale;
        if (threshold > 0) weight = weight < -amount ? weight + amount : amount < weight ? weight - amount : 0;
        root.out[index] = weight;
    } else if (step.bias && index < weights + root.outputs) {
        root.out[index] = fma(rate, sum_for(root, index), root.out[index]);
    }
}

#!/bin/bash
# Checks and times the CUDA back end on a machine with a GPU.
#
#   run.sh RESULTS                      builds, then runs everything
#   run.sh --build PROGRAMS             only builds, for a GPU machine that has no Rust
#   run.sh --run PROGRAMS RESULTS       only runs; the tests look for this checkout at the same path
#
# It needs compute-sanitizer and a python3 with NumPy, PyTorch and JAX. The timings take 60 GB on
# the card and 20 GB on the host.
set -euo pipefail
here=$(dirname "$(realpath "$0")")

build() {
    mkdir -p "$1"
    local cargo=(--manifest-path "$here/../../Cargo.toml" --message-format json-render-diagnostics)
    {
        cargo test "${cargo[@]}" --no-run --tests -p monolayer-suite -p monolayer-cuda
        cargo build "${cargo[@]}" --release --example gpu-worker
    } | python3 -c '
import json, subprocess, sys
for message in map(json.loads, sys.stdin):
    if message.get("executable"):
        name = ("test-" if message["profile"]["test"] else "") + message["target"]["name"]
        subprocess.run(["strip", "-o", f"{sys.argv[1]}/{name}", message["executable"]], check=True)
' "$1"
}

check() {
    export MONOLAYER_REQUIRE_GPU=1
    for program in "$1"/test-*; do
        echo "== $(basename "$program")"
        "$program" --quiet
    done
    # One test asks for too much memory on purpose, and racecheck would take an hour over the tall trees.
    local sanitize=(compute-sanitizer --error-exitcode 1 --report-api-errors no --tool)
    echo "== memcheck"
    "${sanitize[@]}" memcheck "$1/test-monolayer_cuda" --quiet
    echo "== racecheck"
    "${sanitize[@]}" racecheck "$1/test-monolayer_cuda" --quiet --skip tall_trees
}

run() {
    mkdir -p "$2"
    check "$1" 2>&1 | grep --line-buffered . | tee "$2/gpu-checks.txt"
    python3 "$here/compare.py" "$1/gpu-worker" > "$2/gpu.jsonl"
}

case "${1:?name a folder for the results}" in
    --build) build "$2" ;;
    --run) run "$2" "$3" ;;
    *)
        build "$here/../../target/gpu"
        run "$here/../../target/gpu" "$1"
        ;;
esac

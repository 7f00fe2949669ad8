#!/bin/bash
# Checks and times the CUDA back end on a machine with a GPU.
#
#   run.sh RESULTS                            builds, then runs every stage
#   run.sh --build PROGRAMS                   only builds, for a GPU machine that has no Rust
#   run.sh --run PROGRAMS RESULTS [STAGE...]  only runs, from a copy of this checkout
#
# The stages are tests, memcheck, racecheck, the passes f32 and f64, and the fits independent and
# correlated. Each writes its own file, and one that fails does not stop the rest.
#
# It needs compute-sanitizer and a python3 with NumPy, PyTorch and JAX. The timings take 60 GB on
# the card and 20 GB on the host.
set -euo pipefail
here=$(dirname "$(realpath "$0")")

build() {
    mkdir -p "$1"
    realpath "$here/../.." >"$1/built-in"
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
    # One test asks for too much memory on purpose, and racecheck would take an hour over the tall trees.
    local sanitize=(compute-sanitizer --error-exitcode 1 --report-api-errors no --tool "$2")
    # The tests that need a GPU are ignored by default. Those left out here need something else.
    local tests=(--quiet --include-ignored --skip compile:: --skip imitation:: --skip public_data::)
    case $2 in
        tests) printf '%s\0' "$1"/test-* | xargs --null -I PROGRAM env PROGRAM "${tests[@]}" ;;
        memcheck) "${sanitize[@]}" "$1/test-monolayer_cuda" "${tests[@]}" ;;
        racecheck) "${sanitize[@]}" "$1/test-monolayer_cuda" "${tests[@]}" --skip tall_trees ;;
    esac
}

run() {
    local programs=$1 results=$2 built_in failed=()
    shift 2
    [ $# -gt 0 ] || set -- tests memcheck racecheck f32 f64 independent correlated
    built_in=$(<"$programs/built-in")
    if [ ! -e "$built_in/tests/golden.txt" ]; then
        echo "the tests read their files from $built_in; link that path to this checkout" >&2
        exit 1
    fi
    local driver
    driver=$("$programs/test-monolayer_cuda" --ignored the_driver_is_not_the_imitation) || true
    if [[ $driver != *"ok. 1 passed"* ]]; then
        printf '%s\n' "$driver" "this needs a real GPU; the imitation of the driver does not count" >&2
        exit 1
    fi
    mkdir -p "$results"
    for stage in "$@"; do
        case $stage in
            tests | memcheck | racecheck) check "$programs" "$stage" 2>&1 | tee "$results/gpu-$stage.txt" ;;
            *) python3 "$here/compare.py" "$programs/gpu-worker" --only "$stage" >"$results/gpu-$stage.jsonl" ;;
        esac || failed+=("$stage")
    done
    [ ${#failed[@]} = 0 ] || { echo "failed: ${failed[*]}" >&2; exit 1; }
}

case "${1:?name a folder for the results}" in
    --build) build "$2" ;;
    --run) run "${@:2}" ;;
    *)
        build "$here/../../target/gpu"
        run "$here/../../target/gpu" "$1"
        ;;
esac

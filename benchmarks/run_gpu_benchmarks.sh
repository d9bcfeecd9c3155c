#!/usr/bin/env bash
# Run the GPU tests and measure the GPU tables of docs/speed.md. Requires no data or weights.
#
# Usage: benchmarks/run_gpu_benchmarks.sh [ROW...]
# By default it runs DEFAULT_ROWS. The rows ssformer-compile and cmsa-compile run only by name.
# Each row has a timeout, and all rows together stop after TOTAL_TIMEOUT seconds (default: 465).
set -uo pipefail
cd "$(dirname "$0")/.."

DEFAULT_ROWS=(ssformer-amp cmsa-amp ssformer cmsa step-tests evaluation latency other-tests)
SSFORMER=ssformer-s_200e_pranet-352
CMSA_NET=cmsa-net_pvtv2-b2_30e_sun-seg-352
STEP_TESTS=tests/engine/train_step
TOTAL_TIMEOUT=${TOTAL_TIMEOUT:-465}

base_dir=$(mktemp -d)
trap 'rm -rf "$base_dir"' EXIT
training=(python benchmarks/training_throughput.py --base-dir "$base_dir")
gpu_tests=(python -m pytest -v --tb=short --show-capture=stdout -m gpu)

# Set row_timeout, in seconds, and row_command for the row $1.
select_row() {
    row_timeout=90
    case $1 in
    ssformer-amp) row_command=("${training[@]}" --configs "$SSFORMER" --amp) ;;
    cmsa-amp) row_command=("${training[@]}" --configs "$CMSA_NET" --amp) ;;
    ssformer) row_command=("${training[@]}" --configs "$SSFORMER" --settings graph) ;;
    cmsa) row_command=("${training[@]}" --configs "$CMSA_NET" --settings graph) ;;
    ssformer-compile)
        row_timeout=300
        row_command=("${training[@]}" --configs "$SSFORMER" --amp --settings compile)
        ;;
    cmsa-compile)
        row_timeout=300
        row_command=("${training[@]}" --configs "$CMSA_NET" --amp --settings compile)
        ;;
    # One of these tests aborts a capture, so they get a process of their own.
    step-tests) row_command=("${gpu_tests[@]}" "$STEP_TESTS") ;;
    other-tests)
        mapfile -t test_files < <(grep -rl --include='test_*.py' 'mark\.gpu' tests | grep -v "^$STEP_TESTS")
        row_command=("${gpu_tests[@]}" "${test_files[@]}")
        ;;
    evaluation)
        row_timeout=130
        row_command=(python benchmarks/evaluation_speed.py)
        ;;
    latency) row_command=(python benchmarks/inference_latency.py) ;;
    *)
        echo "unknown row $1: expected ${DEFAULT_ROWS[*]}, ssformer-compile or cmsa-compile" >&2
        exit 2
        ;;
    esac
}

(($#)) || set -- "${DEFAULT_ROWS[@]}"
for row in "$@"; do
    select_row "$row"
done

nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
failed_rows=()
for row in "$@"; do
    select_row "$row"
    start_time=$SECONDS
    remaining_time=$((TOTAL_TIMEOUT - start_time))
    if ((remaining_time <= 0)); then
        echo "== $row: skipped, TOTAL_TIMEOUT=$TOTAL_TIMEOUT has expired"
        failed_rows+=("$row")
        continue
    fi
    echo "== $row"
    PYTHONUNBUFFERED=1 timeout --kill-after=5 \
        $((row_timeout < remaining_time ? row_timeout : remaining_time)) "${row_command[@]}"
    exit_status=$?
    echo "== $row: exit status $exit_status after $((SECONDS - start_time)) s (124 is a timeout)"
    ((exit_status == 0)) || failed_rows+=("$row")
done
if ((${#failed_rows[@]})); then
    echo "Failed rows: ${failed_rows[*]}"
    exit 1
fi

#!/usr/bin/env bash
# Run tools/test.py in GPUS processes. The arguments and variables are those of mmseg's script.
set -euo pipefail

if [ "$#" -lt 3 ]; then
    echo "usage: $0 CONFIG CHECKPOINT GPUS [arguments of test.py]" >&2
    exit 2
fi
TOOLS_DIRECTORY=$(dirname "$0")

PYTHONPATH="$TOOLS_DIRECTORY/..${PYTHONPATH:+:$PYTHONPATH}" exec python -m torch.distributed.run \
    --nnodes="${NNODES:-1}" \
    --node-rank="${NODE_RANK:-0}" \
    --master-addr="${MASTER_ADDR:-127.0.0.1}" \
    --master-port="${PORT:-29500}" \
    --nproc-per-node="$3" \
    "$TOOLS_DIRECTORY/test.py" "$1" "$2" --launcher pytorch "${@:4}"

#!/usr/bin/env bash
# Run tools/train.py in GPUS processes. The arguments and variables are those of mmseg's script.
set -euo pipefail

if [ "$#" -lt 2 ]; then
    echo "usage: $0 CONFIG GPUS [arguments of train.py]" >&2
    exit 2
fi
TOOLS_DIRECTORY=$(dirname "$0")

PYTHONPATH="$TOOLS_DIRECTORY/..${PYTHONPATH:+:$PYTHONPATH}" exec python -m torch.distributed.run \
    --nnodes="${NNODES:-1}" \
    --node-rank="${NODE_RANK:-0}" \
    --master-addr="${MASTER_ADDR:-127.0.0.1}" \
    --master-port="${PORT:-29500}" \
    --nproc-per-node="$2" \
    "$TOOLS_DIRECTORY/train.py" "$1" --launcher pytorch "${@:3}"

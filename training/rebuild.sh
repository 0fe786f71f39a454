#!/usr/bin/env bash
# Trains the models of checkpoints/ again, into RUNS_DIR. Run it again to resume.
#   training/rebuild.sh CUB_DIR [WHOLE_PHOTOS_DIR] [RUNS_DIR] [EVERYDAY_DIR]
# The locator needs boxes. If CUB_DIR holds crops, give a dataset of whole photos as well.
# Without EVERYDAY_DIR, such as COCO's folder, only the bird models are trained. docs/results.md
# lists the everyday photos of the shipped models.
#
# It changes nothing in checkpoints/. People's checkpoints name the shipped tokenizers and locator
# and do not contain them, so those are never replaced, and the captioners here learn on them too.
set -euo pipefail
data=$1 whole=${2:-$1} runs=${3:-runs/rebuild} everyday=${4:-}

captionlab train locator --data "$whole" --out "$runs/locator"
for name in tokenizer pixel-tokenizer matcher \
  mc-diffusion autoregressive captionant thesis-small-start; do
  captionlab train "$name" --data "$data" --out "$runs/$name"
done
for name in thesis-small thesis-small-cfg; do
  captionlab train "$name" --data "$data" --out "$runs/$name" \
    --set init="$runs/thesis-small-start/last"
done
if [ -n "$everyday" ]; then
  for name in everyday-tokenizer everyday everyday-autoregressive; do
    captionlab train "$name" --data "$everyday" --out "$runs/$name"
  done
  captionlab train everyday-captionant --data "$everyday" --out "$runs/everyday-captionant" \
    --set data.teacher="$runs/everyday-autoregressive/last"
fi

echo "To ship a captioner, copy config.json and model.safetensors from $runs/NAME/last"
echo "to checkpoints/NAME; for captionant take best/, since its last steps shorten its captions."
echo "Then measure its sweep and the race again: see docs/sweeps.md."

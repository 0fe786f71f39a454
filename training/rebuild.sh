#!/usr/bin/env bash
# Retrains everything in checkpoints/, in order, from a checkout. Run it again to resume.
#   training/rebuild.sh CUB_DIR [WHOLE_PHOTOS_DIR] [RUNS_DIR]
# The locator needs boxes. If CUB_DIR holds crops, give a dataset of whole photos as well.
set -euo pipefail
data=$1 whole=${2:-$1} runs=${3:-runs/rebuild}
checkpoints=$(dirname "$0")/../checkpoints

for name in locator tokenizer pixel-tokenizer matcher \
  mc-diffusion autoregressive captionant thesis-small thesis-small-cfg; do
  [ "$name" = locator ] && source=$whole || source=$data
  captionlab train "$name" --data "$source" --out "$runs/$name"
  # A captioner ships as its run ended. A GAN's best score may even date from its warm start.
  case $name in locator | *tokenizer | matcher) kept=best ;; *) kept=last ;; esac
  cp "$runs/$name/$kept"/{config.json,model.safetensors} "$checkpoints/$name/"
done

# A shipped sweep holds both judges' scores, and opens on those of the last.
ship_sweep() {
  local rescore=(captionlab sweep --data "$data" --no-java --rescore)
  "${rescore[@]}" "$1" --judge clip --out "$runs/$2-clip.jsonl"
  "${rescore[@]}" "$runs/$2-clip.jsonl" --judge siglip --out "$runs/$2-both.jsonl"
  cp "$runs/$2-both.jsonl" "$checkpoints/$2/sweep.jsonl"
}

sweep=(captionlab sweep --data "$data" --limit 200 --steps 25 --no-java --judge siglip)
"${sweep[@]}" --out "$runs/sweep.jsonl" --modes none classifier-free masked plausible --mask-rates 0.1
"${sweep[@]}" --out "$runs/sweep.jsonl" --modes masked-contrast plausible --mask-rates 0.8
ship_sweep "$runs/sweep.jsonl" mc-diffusion
captionlab reproduce --data "$data" --out "$runs/thesis" --limit 1000 --judge siglip --no-java \
  --others --gammas 1 2 4 --twin-gammas 1.5 2 3 4
ship_sweep "$runs/thesis/sweep.jsonl" thesis-small
captionlab race --data "$data" --limit 300 --judge siglip --out "$runs/race.json"
cp "$runs/race.json" "$checkpoints/"

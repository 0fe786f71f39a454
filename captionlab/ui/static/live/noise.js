// NumPy's `default_rng`, bit for bit, so that a seed means here what it means in the app.

const PCG_MULTIPLIER = 0x2360ed051fc65da44385df649fccf645n;

/** NumPy's SeedSequence: eight 32-bit words from at most four. */
function seedWords(entropy) {
  const folded = (value) => (value ^ (value >>> 16)) >>> 0;
  const hasher = (constant, multiplier) => (value) =>
    folded(Math.imul(value ^ constant, (constant = Math.imul(constant, multiplier))));
  const [hashIn, hashOut] = [hasher(0x43b0d7e5, 0x931e8875), hasher(0x8b51f9dd, 0x58f38ded)];
  const pool = [0, 1, 2, 3].map((index) => hashIn(entropy[index] ?? 0));
  for (const from of pool.keys())
    for (const to of pool.keys())
      if (from !== to)
        pool[to] = folded(Math.imul(0xca01f9dd, pool[to]) - Math.imul(0x4973f715, hashIn(pool[from])));
  return [...pool, ...pool].map(hashOut);
}

/** Returns `uniform(count)`: the next float32 numbers in [0, 1) of the PCG64 stream of `seeds`. */
export function noiseOf(...seeds) {
  const words = seedWords(seeds).map(BigInt);
  const wide = (at) => (words[at + 1] << 96n) | (words[at] << 64n) | (words[at + 3] << 32n) | words[at + 2];
  const increment = (wide(4) << 1n) | 1n;
  const stepped = (from) => BigInt.asUintN(128, from * PCG_MULTIPLIER + increment);
  let [state, spare] = [stepped(increment + wide(0)), null];

  /** The stream gives 64 bits at a time, of which the low half is used first. */
  function next32() {
    if (spare != null) return [spare, (spare = null)][0];
    state = stepped(state);
    const [mixed, turn] = [BigInt.asUintN(64, (state >> 64n) ^ state), state >> 122n];
    const rotated = (mixed >> turn) | (mixed << (64n - turn));
    spare = Number(BigInt.asUintN(32, rotated >> 32n));
    return Number(BigInt.asUintN(32, rotated));
  }
  return (count) => Float32Array.from({ length: count }, () => (next32() >>> 8) / 2 ** 24);
}

/** Uniform numbers in [0, 1) from a 32-bit seed: Tommy Ettinger's Mulberry32 (public domain). */
export function seeded(state) {
  return () => {
    state = (state + 0x6d2b79f5) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** `count` dots to probe, out of `dots`. */
export function drawProbes(uniform, dots, count, mayRepeat) {
  const left = Array.from({ length: dots }, (_, dot) => dot);
  return Array.from({ length: count }, () => {
    const index = Math.floor(uniform() * left.length);
    return mayRepeat ? left[index] : left.splice(index, 1)[0];
  });
}

export function secretHex(bytes) {
  const secret = crypto.getRandomValues(new Uint8Array(bytes));
  return Array.from(secret, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

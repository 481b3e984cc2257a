{# For kernels that write runs of bytes, a word an invocation. Where `ragged` runs may start or end inside a
   word, another invocation may own the rest of that word, so the output is an array of atomics. #}
// The word that memory holds where `own` is stored from `address` on, after the word `before`.
fn delay(before: u32, own: u32, address: u32) -> u32 {
  let bits = (address & 3u) * 8u;
  return (own << bits) | ((before >> 1u) >> (31u - bits));
}

// Writes word number `word` of those that a run touches, but only the run's own bytes of it.
fn store_in_run(run_address: u32, run_bytes: u32, word: u32, value: u32) {
  let index = (run_address >> 2u) + word;
{% if ragged %}
  let begin = i32(run_address & 3u) - i32(word * 4u);
  let end = begin + i32(run_bytes);
  if begin <= 0 && end >= 4 {
    atomicStore(&output[index], value);
  } else if end > 0 {
    let mask = first_bytes(end) & ~first_bytes(begin);
    atomicAnd(&output[index], ~mask);
    atomicOr(&output[index], value & mask);
  }
{% else %}
  if word * 4u < run_bytes { output[index] = value; }
{% endif %}
}

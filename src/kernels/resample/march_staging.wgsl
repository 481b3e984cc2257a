{# Words on their way from the invocation that computes them to the one that writes them. #}
// Two rows, so that one barrier a row is enough. An invocation's words lie an odd distance from the next one's,
// which spreads them over the banks.
const PITCH = {{ stores }}u | 1u;
var<workgroup> passing: array<array<u32, WORKGROUP_SIZE * PITCH>, 2>;

// Word number `word` of the workgroup's part of a row.
fn passed_word(row: u32, word: u32) -> u32 {
  return passing[row & 1u][word / {{ stores }}u * PITCH + word % {{ stores }}u];
}

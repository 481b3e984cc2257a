"""A decoder for the packages' tests. Its likeliest token is the sum of all so far, plus 1, modulo 50."""

from onnx import parser

TEXT = """<ir_version: 9, opset_import: ["" : 20]>
g (int64[B, S] input_ids, int64[B, T] attention_mask, int64[B, S] position_ids, float[B, 1, P, 1] past)
    => (float[B, 1, 50] logits, float[B, 1, T, 1] present)
    <int64[2] odd = {1, 3}, int64 one = {1}, int64 size = {50}, float[2] levels = {0, 9}> {
  reals = Cast<to = 1>(input_ids)
  keys = Unsqueeze(reals, odd)
  present = Concat<axis = 2>(past, keys)
  row = Squeeze(present, odd)
  whole = Cast<to = 7>(row)
  seen = Mul(whole, attention_mask)
  sum = ReduceSum(seen)
  more = Add(sum, one)
  next = Mod(more, size)
  logits = OneHot(next, size, levels)
}"""


def summing_decoder():
    model = parser.parse_model(TEXT)
    (concat,) = (node for node in model.graph.node if node.op_type == "Concat")
    (squeeze,) = (node for node in model.graph.node if node.op_type == "Squeeze")
    model.graph.input[3].name = concat.input[0] = "past_key_values.0.key"
    model.graph.output[1].name = concat.output[0] = squeeze.input[0] = "present.0.key"
    return model.SerializeToString()

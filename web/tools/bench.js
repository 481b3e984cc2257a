// Times a model in Node, as `wgops bench` gives `wall_us`. It needs the package `webgpu`, and `scripts/web build`.
// Usage: node web/tools/bench.js MODEL.onnx [SYMBOL=SIZE...]
import { create } from "webgpu";
import { Device, Model } from "../dist/index.js";
import { arrayType } from "../dist/types.js";

const [path, ...sizes] = process.argv.slice(2);
const symbols = Object.fromEntries(sizes.map((size) => size.split("=")));
const device = await Device.open({ gpu: create([]) });
const model = await Model.load(path, { device });

const inputs = {};
for (const { name, dtype, shape: declared } of model.info.inputs.filter(({ hasDefault }) => !hasDefault)) {
  const shape = declared.map((extent) => Number(symbols[extent] ?? extent));
  if (shape.some(Number.isNaN))
    throw new Error(`input '${name}' is [${declared}]: give each symbol as SYMBOL=SIZE`);
  const data = new (arrayType(dtype))(shape.reduce((count, extent) => count * extent, 1));
  inputs[name] = await device.upload({ dtype, shape, data: data.fill(dtype.endsWith("int64") ? 1n : 1) });
}

let call = await model.prepare(inputs);
// A language model is timed as it generates: each cache is its own past.
if (Object.keys(model.info.operators).some((name) => name.endsWith("GroupQueryAttention"))) {
  await call.run();
  for (const [i, name] of model.outputs.entries())
    if (name.startsWith("present.")) inputs[name.replace("present", "past_key_values")] = call.outputs[i];
  call = await model.prepare(inputs, {}, { outputs: call.outputs });
}
const times = [];
for (const end = performance.now() + 3000; times.length < 10 || performance.now() < end;) {
  const start = performance.now();
  await call.run();
  await device.wait();
  times.push(performance.now() - start);
}
console.log(`${times.sort((a, b) => a - b)[times.length >> 1].toFixed(3)} ms, ${call.dispatches} dispatches`);
await device.dispose();

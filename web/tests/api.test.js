// The package's functions. Each body runs in the page, with the helpers of browser.js.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { addHelpers, openSite } from "./browser.js";

const { page, close } = await openSite();
after(close);
await addHelpers(page);

function inPage(name, body, expected) {
  test(name, async () => assert.deepEqual(await page.evaluate(body), expected));
}

inPage(
  "the typed functions",
  async () => {
    const x = await floats([2, 2], 1, 2, 3, 4);
    const mask = await gpu.upload({ data: new Uint8Array([1, 0]), shape: [2], dtype: "bool" });
    const row = await floats([2], 10, 20);
    const cube = (await gpu.call("Reshape", [x], { shape: [1, 2, 2] }))[0];
    return [
      await list(wgops.transpose(x)),
      await list(wgops.tile(row, [2])),
      await list(wgops.where(mask, x, row)),
      await list(wgops.biasAdd(cube, row, cube)),
      await list(
        wgops.resize(row, { sizes: [3], mode: "linear", coordinateTransformationMode: "align_corners" }),
      ),
      [cube.buffer === x.buffer, (await wgops.operators()).length >= 69],
    ];
  },
  [
    [1, 3, 2, 4],
    [10, 20, 10, 20],
    [1, 20, 3, 20],
    [12, 24, 16, 28],
    [10, 15, 20],
    [true, true],
  ],
);

inPage(
  "calls run in the order that they were made, on tensors that are disposed of meanwhile",
  async () => {
    const x = await floats([3], 1, 4, 9);
    const roots = gpu.call("Sqrt", [x]);
    void x.write(new Float32Array([-1, -2, -3]));
    const later = x.download();
    x.dispose();
    await floats([3], 7, 7, 7);
    return [await list((await roots)[0]), [...(await later)]];
  },
  [
    [1, 2, 3],
    [-1, -2, -3],
  ],
);

inPage(
  "a graph is one dispatch, whatever its symbolic extent",
  async () => {
    const model = new wgops.Model(gpu, {
      inputs: { x: { dtype: "float32", shape: ["n", 2] }, shape: { dtype: "int64", shape: [1] } },
      constants: { bias: { data: new Float32Array([1, -10]), shape: [2] } },
      nodes: [
        { op: "Add", inputs: ["x", "bias"], outputs: ["sum"] },
        { op: "Relu", inputs: ["sum"], outputs: ["kept"] },
        { op: "Reshape", inputs: ["kept", "shape"], outputs: ["y"] },
      ],
      outputs: ["y"],
    });
    const { y } = await model.run({ x: await floats([2, 2], 1, 2, 3, 14) }, { shape: [-1] });
    const prepared = await model.prepare({ x: await floats([1, 2], 5, 16) }, { shape: [2] });
    await model.dispose();
    await prepared.run();
    return [await list(y), await list(prepared.outputs[0]), prepared.dispatches, model.hostInputs];
  },
  [[2, 0, 4, 4], [6, 6], 1, ["shape"]],
);

inPage(
  "getKernel takes and gives named arrays",
  async () => {
    const add = await wgops.getKernel("webgpu-kernels/ai.onnx.Add");
    const big = { data: new BigInt64Array([2n ** 62n + 1n]), shape: [1] };
    const reused = new BigInt64Array([2n]);
    const sum = add({ a: big, b: { data: reused, shape: [] } });
    reused.fill(0n);
    const { c } = await sum;
    const pad = await wgops.getKernel("Pad", { device: gpu });
    const pads = { data: new BigInt64Array([0n, 1n]), shape: [2] };
    const padded = await pad({ data: big, pads, constant_value: { ...big, shape: [] } });
    const clip = await wgops.getKernel("Clip");
    const bound = (value) => ({ data: new Float32Array([value]), shape: [] });
    const { y } = await clip({
      x: { data: new Float32Array([-9, 9]), shape: [2] },
      min: bound(-Infinity),
      max: bound(0.5),
    });
    const split = await wgops.getKernel("Split");
    const parts = await split(
      { input: { data: new Uint8Array([1, 2, 3]), shape: [3] } },
      { attrs: { split: [1, 2] } },
    );
    return [[...c.data], c.dtype, [...padded.output.data], [...y.data], [...parts.outputs_1.data]];
  },
  [[2n ** 62n + 3n], "int64", [2n ** 62n + 1n, 2n ** 62n + 1n], [-9, 0.5], [2, 3]],
);

inPage(
  "getKernel takes declared outputs, and the collection's operand names",
  async () => {
    const list = (...values) => ({ data: new Float32Array(values), shape: [values.length] });
    const spec = (length) => ({ shape: [length], dtype: "float32" });
    const [resize, concat, split] = await Promise.all(
      ["Resize", "Concat", "Split"].map((id) => wgops.getKernel(id)),
    );
    const { y } = await resize({ x: list(1, 2) }, { outputs: { y: spec(4) } });
    const { c } = await concat({ d: list(3), a: list(1), b: list(2) }, { attrs: { axis: 0 } });
    const { y0 } = await split({ input: list(1, 2, 3, 4) }, { outputs: { y1: spec(2), y0: spec(2) } });
    const { y1 } = await split({ input: list(1, 2, 3, 4) }, { outputs: { y1: spec(2) } });
    const wrong = await concat({ a: list(1) }, { attrs: { axis: 0 }, outputs: { c: spec(2) } }).catch(String);
    return [...[y, c, y0, y1].map(({ data }) => [...data]), /declared as float32\[2\]/.test(wrong)];
  },
  [[1, 1, 2, 2], [1, 2, 3], [1, 2], [3, 4], true],
);

inPage(
  "the caller's device, buffer and encoder, with the bytes around a view left alone",
  async () => {
    const device = await (await navigator.gpu.requestAdapter()).requestDevice();
    const own = await wgops.Device.open({ device });
    const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
    const buffer = device.createBuffer({ size: 512, usage: STORAGE | COPY_SRC | COPY_DST });
    device.queue.writeBuffer(buffer, 0, new Uint8Array(512).fill(9));
    const x = own.view(buffer, { dtype: "uint8", shape: [2, 3] }, 4);
    await x.write(new Uint8Array([1, 2, 3, 4, 5, 6]));
    const prepared = await own.prepare(
      "Transpose",
      [x],
      {},
      { outputs: [own.view(buffer, { dtype: "uint8", shape: [3, 2] }, 260)] },
    );
    const encoder = device.createCommandEncoder();
    prepared.record(encoder);
    prepared.dispose();
    device.queue.submit([encoder.finish()]);
    const all = await list(own.view(buffer, { dtype: "uint8", shape: [512] }));
    buffer.destroy();
    const destroyed = await refusal(() => wgops.transpose(x));
    return [
      all.slice(3, 11),
      all.slice(259, 267),
      destroyed.split(":")[0],
      await list(own.upload({ data: new Int8Array([5]), shape: [] })),
    ];
  },
  [[9, 1, 2, 3, 4, 5, 6, 9], [9, 1, 4, 2, 5, 3, 6, 9], "DeviceError", [5]],
);

inPage(
  "a prepared call frees its buffers, and a recorded one when it is told that all was submitted",
  async () => {
    const device = await wgops.Device.open();
    const live = watchBuffers(device);
    const kept = [];
    for (const submitted of [true, false]) {
      const x = await device.empty({ dtype: "uint8", shape: [1024, 1024] });
      const call = await device.prepare("Transpose", [x]);
      const encoder = device.gpuDevice.createCommandEncoder();
      call.record(encoder);
      if (submitted) device.gpuDevice.queue.submit([encoder.finish()]);
      for (const tensor of [x, ...call.outputs]) tensor.dispose();
      call.dispose({ submitted });
      await device.wait();
      kept.push(live.bytes >> 20);
    }
    return kept;
  },
  [0, 2],
);

inPage(
  "after an allocation fails, the device still works",
  async () => {
    const device = await wgops.Device.open();
    const x = await device.upload({ data: new Int32Array([1, 2]), shape: [2] });
    const create = device.gpuDevice.createBuffer.bind(device.gpuDevice);
    device.gpuDevice.createBuffer = (descriptor) => create({ ...descriptor, usage: 0 });
    const failure = await refusal(() => wgops.tile(x, [2]));
    device.gpuDevice.createBuffer = create;
    return [failure.split(":")[0], await list(wgops.tile(x, [2]))];
  },
  ["DeviceError", [1, 2, 1, 2]],
);

inPage(
  "operators whose shapes depend on values, and random ones",
  async () => {
    const [places] = await gpu.call("NonZero", [await floats([4], 0, 3, 0, 1)]);
    const draw = async () => String(await list((await gpu.call("RandomUniform", [], { shape: [4] }))[0]));
    return [places.shape, await list(places), (await draw()) === (await draw())];
  },
  [[1, 2], [1n, 3n], false],
);

inPage(
  "later calls wait for one that reads a count on its way",
  async () => {
    const x = await floats([3], 0, 5, 0);
    const places = gpu.call("NonZero", [x]);
    void x.write(new Float32Array([7, 0, 0]));
    const later = x.download();
    x.dispose();
    return [await list((await places)[0]), [...(await later)]];
  },
  [[1n], [7, 0, 0]],
);

inPage(
  "a buffer that the caller holds outlasts its collected tensor",
  async () => {
    const buffer = await (async () => (await wgops.tile(await floats([2], 1, 2), [2])).buffer)();
    for (let i = 0; i < 5; i++) {
      gc();
      await new Promise((resolve) => setTimeout(resolve, 20));
      await wgops.tile(await floats([2], 8, 9), [2]);
    }
    return list(gpu.view(buffer, { dtype: "float32", shape: [4] }));
  },
  [1, 2, 1, 2],
);

test("bad requests reject with typed errors, and the device still works", async () => {
  const messages = await page.evaluate(async () => {
    const x = await floats([1, 2], 1, 2);
    const gone = await floats([], 1);
    gone.dispose();
    const other = await wgops.Device.open();
    const nodes = ["Det", "StringNormalizer"].map((op) => ({ op, inputs: [], outputs: [op] }));
    return Promise.all(
      [
        () => wgops.transpose(x, [1, 1]),
        () => wgops.tile(x, [2 ** 20, 2 ** 14]),
        () => wgops.resize(x, { size: [1, 1] }),
        () => wgops.transpose([1, 2]),
        () => wgops.transpose(gone),
        () => other.call("Neg", [x]),
        () => gpu.upload({ data: new Float32Array(3), shape: [2] }),
        () => gpu.upload({ data: [1], shape: [1] }),
        () => gpu.empty({ dtype: "float", shape: [1] }),
        () => gpu.empty({ dtype: "int8", shape: [-1] }),
        () => wgops.getKernel("Det"),
        () => new wgops.Model(gpu, { inputs: {}, nodes, outputs: ["Det", "StringNormalizer"] }),
        () => wgops.Device.open({ gpu: { requestAdapter: async () => null } }),
        () => x.write(new Int32Array(2)),
        () => wgops.tile(x, x),
        () => wgops.getKernel("Neg", { device: gpu.gpuDevice }),
        () => wgops.Device.open({ device: gpu }),
        () => gpu.empty(),
        () => wgops.transpose(wgops.transpose(x)),
        () => gpu.call("Neg", gpu.call("Neg", [x])),
        () => list(wgops.transpose(x)),
      ].map(refusal),
    );
  });
  [
    /^InvalidArgument: Transpose: perm \[1, 1\] names axis 1 twice/,
    /^Unsupported: .*largest buffer/,
    /^InvalidArgument: .*size/,
    /^InvalidArgument: .*no Tensor/,
    /^InvalidArgument: .*disposed of/,
    /^InvalidArgument: .*another Device/,
    /^InvalidArgument: data has 12 bytes, but float32 \[2\] has 8/,
    /^InvalidArgument: .*typed array/,
    /^InvalidArgument: dtype is 'float'/,
    /^InvalidArgument: shape is \[-1\]/,
    /^Unsupported: .*Det/,
    /^Unsupported: .*Det.*StringNormalizer/,
    /^DeviceError: .*no adapter/,
    /^InvalidArgument: data holds int32, but the dtype is float32/,
    /^InvalidArgument: repeats is a Tensor/,
    /^InvalidArgument: .*Device.open/,
    /^InvalidArgument: .*no GPUDevice/,
    /^InvalidArgument: dtype is 'undefined'/,
    /^InvalidArgument: Transpose: input 0: it is a Promise: put `await`/,
    /^InvalidArgument: Neg: .*not a Promise: put `await`/,
    /^accepted$/,
  ].forEach((pattern, i) => assert.match(messages[i], pattern));
});

inPage(
  "a lost device rejects what was waiting and what comes later",
  async () => {
    const doomed = await wgops.Device.open();
    const x = await doomed.upload({ data: new Float32Array(4), shape: [4] });
    const waiting = refusal(() => x.download());
    doomed.gpuDevice.destroy();
    const messages = [await waiting];
    await doomed.gpuDevice.lost;
    messages.push(await refusal(() => wgops.transpose(x)), await refusal(() => doomed.wait()));
    return messages.map((message) => message.split(":")[0]);
  },
  ["DeviceError", "DeviceError", "DeviceError"],
);

test("memory is flat over 100,000 calls, failing ones included", async () => {
  const [early, late] = await page.evaluate(async () => {
    const device = await wgops.Device.open();
    const live = watchBuffers(device);
    const x = await device.upload({ data: new Float32Array(8), shape: [8] });
    const after = async (calls) => {
      let failed = 0;
      for (let i = 0; i < calls; i++) {
        // A few shapes come often, and enough come seldom to turn the cache of plans over.
        const repeats = i % 2 ? -1 - i : i % 20 ? 1 + (i % 7) : 1 + ((i / 20) % 997);
        await wgops.tile(x, [repeats]).then(
          (y) => y.dispose(),
          () => failed++,
        );
      }
      await device.wait();
      // One collection leaves megabytes that only the next frees.
      for (let i = 0; i < 3; i++) gc();
      return { failed, live: live.count, wasm: wasmBytes(), heap: performance.memory.usedJSHeapSize };
    };
    // The caches are full after two turns through the seldom shapes.
    return [await after(40_000), await after(60_000)];
  });
  assert.deepEqual([early.failed, late.failed], [20_000, 30_000]);
  assert.equal(late.wasm, early.wasm);
  assert.ok(late.live <= early.live + 16, `${early.live} buffers, then ${late.live}`);
  assert.ok(late.heap < early.heap + 4e5, `${early.heap} bytes, then ${late.heap}`);
});

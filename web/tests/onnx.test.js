// Models from files, and `wgops/ort`. Each body runs in the page, with the helpers of browser.js.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import { addHelpers, launchWithProfile, root, serve } from "./browser.js";

const profile = mkdtempSync(`${tmpdir()}/wgops-`);
const [browser, server] = await Promise.all([launchWithProfile(profile), serve(`${root}/build/web`)]);
after(async () => {
  server.close();
  await browser.close();
  rmSync(profile, { recursive: true });
});
const page = await browser.newPage();
const requests = [];
page.on("request", (request) => requests.push(new URL(request.url()).pathname));
await page.goto(`${server.url}site/`);
await addHelpers(page);
await page.evaluate(() => {
  globalThis.ones = (length) => ({ data: new Float32Array(length).fill(1), shape: [1, length] });
  globalThis.isOdds = (values) => values.length > 0 && values.every((value, j) => value === 2 * j + 1);
  globalThis.bytes = async (name) => (await fetch(`/models/${name}`)).arrayBuffer();
});

function inPage(name, body, expected) {
  test(name, async () => assert.deepEqual(await page.evaluate(body), expected));
}

test("a model is downloaded once, and its weights stay out of WebAssembly's memory", async () => {
  const load = () =>
    page.evaluate(async () => {
      const steps = new Map();
      const model = await wgops.Model.load("/models/whole.onnx", {
        onProgress: ({ step, done, total }) => steps.set(step, done === total),
      });
      const right = isOdds(await list((await model.run({ x: ones(4096) })).y));
      await model.dispose();
      return {
        right,
        steps: Object.fromEntries(steps),
        input: model.info.inputs[0],
        small: wasmBytes() < model.info.weightBytes / 2,
      };
    });
  assert.deepEqual(await load(), {
    right: true,
    steps: { downloading: true, "loading weights": true, "compiling shaders": true },
    input: { name: "x", dtype: "float32", shape: ["batch", 4096], hasDefault: false },
    small: true,
  });
  assert.ok((await load()).right);
  assert.equal(requests.filter((path) => path === "/models/whole.onnx").length, 1);
});

inPage(
  "external data comes from beside the URL, or from the option",
  async () => {
    const externalData = { "a#b.data": new Blob([await bytes("nested/a%23b.data")]) };
    const loaded = [
      await wgops.Model.load(new URL("/models/nested/apart.onnx", location), { device: gpu }),
      await wgops.Model.load(await bytes("nested/apart.onnx"), { device: gpu, externalData }),
    ];
    const x = await gpu.upload(ones(512));
    return Promise.all(loaded.map(async (model) => isOdds(await list((await model.run({ x })).y))));
  },
  [true, true],
);

test("a model of over 1 GB loads with little of it in memory at a time", async () => {
  const { first, weightBytes, peak, left } = await page.evaluate(async () => {
    const device = await wgops.Device.open();
    const live = watchBuffers(device);
    let peak = 0;
    const onProgress = ({ step }) => {
      if (step === "loading weights") gc();
      peak = Math.max(peak, step === "loading weights" ? performance.memory.usedJSHeapSize + wasmBytes() : 0);
    };
    const model = await wgops.Model.load("/models/huge.onnx", { device, onProgress });
    const [first] = await list((await model.run({ ids: { data: BigInt64Array.of(5n), shape: [1] } })).y);
    await model.dispose();
    return { first, weightBytes: model.info.weightBytes, peak, left: live.bytes };
  });
  assert.equal(first, 190);
  assert.ok(weightBytes > 1.3e9 && peak < weightBytes / 4, `${peak} bytes at the peak`);
  assert.ok(left < 1e6, `${left} bytes are left on the GPU`);
});

test("bad files are refused by name, and a load can be stopped", async () => {
  const messages = await page.evaluate(async () => {
    const { load } = wgops.Model;
    const stopAt = (at) => {
      const stopping = new AbortController();
      return load("/models/whole.onnx", {
        cache: false,
        signal: stopping.signal,
        onProgress: ({ step }) => step === at && stopping.abort(),
      });
    };
    const messages = [];
    for (const work of [
      () => load("/models/absent.onnx"),
      () => load("/models/cut.onnx"),
      () => load("/site/index.html"),
      () => load("/models/nested/climbing.onnx"),
      async () => load(await bytes("nested/apart.onnx")),
      () => load("/models/nested/apart.onnx", { externalData: { "a#b.data": new Uint8Array(9) } }),
      () => load(bytes("decoder.onnx")),
      () => stopAt("downloading"),
      () => stopAt("loading weights"),
      async () => (await load("/models/nested/apart.onnx")).run({ x: ones(3) }),
      async () => (await load("/models/nested/apart.onnx")).run({ x: [1] }),
    ])
      messages.push(await refusal(work));
    return [...messages, String(await caches.match("/models/cut.onnx"))];
  });
  [
    /^InvalidArgument: .*absent\.onnx: the server answers 404/,
    /^InvalidArgument: .*cut\.onnx: truncated/,
    /^InvalidArgument: .*index\.html: truncated, or not an ONNX model/,
    /^InvalidArgument: .*"\.\.\/whole\.onnx" points outside/,
    /^InvalidArgument: .*"a#b\.data": give it in the option externalData/,
    /^InvalidArgument: .*"a#b\.data" is truncated/,
    /^InvalidArgument: .*Promise/,
    /abort/,
    /abort/,
    /^InvalidArgument: .*'x' is float32\[1, 3\], but the model declares/,
    /^InvalidArgument: the model: input 'x': .*typed array/,
    /^undefined$/,
  ].forEach((pattern, i) => assert.match(messages[i], pattern));
});

inPage(
  "loops and counted shapes, with two runs under way at once",
  async () => {
    const model = await wgops.Model.load("/models/looping.onnx", { maxLoopTrips: 5 });
    const run = (trips, ...x) =>
      model.run({
        x: { data: BigInt64Array.from(x), shape: [x.length] },
        trips: { data: BigInt64Array.of(trips), shape: [] },
      });
    const results = await Promise.all([run(3n, 1n, 0n, 2n), run(1n, 0n, 5n)]);
    const lists = results.flatMap(({ places, doubled }) => [list(places), list(doubled)]);
    return [
      ...(await Promise.all(lists)).map(String),
      /limit of 5 trips/.test(await refusal(() => run(9n, 1n))),
    ];
  },
  ["0,2", "8,0,16", "1", "0,10", true],
);

inPage(
  "a generator streams, stops, samples by its seed and keeps its tokens",
  async () => {
    const generator = await wgops.Generator.load("/models/decoder.onnx", { capacity: 12, chunk: 2 });
    const take = (...given) => Array.fromAsync(generator.generate(...given));
    const seen = [
      await take([1, 2, 3], { maxTokens: 3 }),
      await take([1n], { endTokens: 28 }),
      generator.tokens,
    ];
    seen.push(/capacity of 12/.test(await refusal(take)));
    generator.truncate(2);
    seen.push((await generator.logits()).indexOf(9));
    const sampled = async (seed) => (
      generator.truncate(),
      String(await take([1], { maxTokens: 10, temperature: 9, seed }))
    );
    return [...seen, (await sampled(1)) === (await sampled(1)), (await sampled(1)) === (await sampled(2))];
  },
  [[7, 14, 28], [7, 14], [1, 2, 3, 7, 14, 28, 1, 7, 14, 28], true, 4, true, false],
);

inPage(
  "a generator reads its tokens again after a step has failed",
  async () => {
    const device = await wgops.Device.open();
    const generator = await wgops.Generator.load("/models/decoder.onnx", { device });
    const create = device.gpuDevice.createBuffer.bind(device.gpuDevice);
    device.gpuDevice.createBuffer = (descriptor) => create({ ...descriptor, usage: 0 });
    generator.append([1, 2, 3]);
    const failure = await refusal(() => generator.logits());
    device.gpuDevice.createBuffer = create;
    return [failure.split(":")[0], (await generator.logits()).indexOf(9)];
  },
  ["DeviceError", 7],
);

inPage(
  "ort: a session runs tensors on the CPU",
  async () => {
    const session = await ort.InferenceSession.create(new Uint8Array(await bytes("looping.onnx")), {
      executionProviders: ["webgpu"],
    });
    const feeds = { x: new ort.Tensor("int64", [0, 4]), trips: new ort.Tensor(BigInt64Array.of(2n), []) };
    const { doubled, places } = await session.run(feeds, { logSeverityLevel: 3 });
    const mine = new ort.Tensor("int64", [0, 0]);
    const filled = await session.run(feeds, { doubled: mine });
    return [
      session.inputNames,
      session.outputMetadata[0],
      [doubled.type, doubled.dims, doubled.location, [...doubled.data], places.size],
      [Object.keys(await session.run(feeds, ["places"])), filled.doubled === mine, [...mine.data]],
      await refusal(() => session.run(feeds, ["plaices"])),
    ];
  },
  [
    ["x", "trips"],
    { name: "places", isTensor: true, type: "int64", shape: [1, "M"] },
    ["int64", [2], "cpu", [0n, 16n], 1],
    [["places"], true, [0n, 16n]],
    "InvalidArgument: the model has no output 'plaices'; it has places, doubled",
  ],
);

inPage(
  "ort: tensors stay on the GPU, in its buffers or in the caller's",
  async () => {
    const session = await ort.InferenceSession.create("/models/looping.onnx", {
      preferredOutputLocation: { doubled: "gpu-buffer" },
    });
    const device = await ort.env.webgpu.device;
    const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
    const buffer = device.createBuffer({ size: 16, usage: STORAGE | COPY_SRC | COPY_DST });
    device.queue.writeBuffer(buffer, 0, BigInt64Array.of(1n, 3n));
    const mine = ort.Tensor.fromGpuBuffer(buffer, { dataType: "int64", dims: [2] });
    const run = (x, fetches) => session.run({ x, trips: new ort.Tensor("int64", [1], []) }, fetches);
    const { doubled, places } = await run(mine);
    const seen = [
      doubled.location,
      places.location,
      doubled.gpuBuffer instanceof GPUBuffer,
      await refusal(() => doubled.data),
    ];
    await run(doubled, { doubled: mine });
    const last = (await run(mine)).doubled;
    return [...seen, [...(await last.getData(true))], last.location];
  },
  [
    "gpu-buffer",
    "cpu",
    true,
    "InvalidArgument: the tensor is on the GPU: use `await tensor.getData()`",
    [8n, 24n],
    "cpu",
  ],
);

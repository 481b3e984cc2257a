// Times cases against the device's copy, by the method of `wgops bench`.
import { usage } from "../src/queue.js";
import type { Device, Prepared, Tensor, TensorSpec } from "../src/index.js";
import { byteLength, roundUp } from "../src/types.js";
import type { OpenCase } from "./cases.js";
import { checkCase } from "./check.js";
import { bar, find, microseconds, percent } from "./dom.js";
import { eachCase } from "./each_case.js";
import { connect } from "./section.js";
import { isSoftware, Timer } from "./timer.js";

/** Operands rotate through about this much memory, so that no cache holds a set until its next turn. */
const rotatedBytes = 256 << 20;
const maxSets = 256;

/** The fields of a result in a `wgops-bench` file. */
interface Result {
  op: string;
  case: string;
  file: string;
  variant: string;
  bytes: number;
  time_us: number;
  spread: number;
  copy_us: number;
  share: number;
}

/** The sets' outputs lie in one buffer, so WebGPU puts a barrier between calls, which would otherwise overlap. */
async function prepareSets(
  test: OpenCase,
  bytes: number,
  outputs: TensorSpec[],
  prepare: (outputs: Tensor[]) => Promise<Prepared>,
): Promise<Prepared[]> {
  const { device } = test;
  const sets = isSoftware(device) ? 1 : Math.min(Math.max(Math.floor(rotatedBytes / bytes), 1), maxSets);
  const pitches = outputs.map((spec) => roundUp(Math.max(byteLength(spec), 1), 256));
  const arenas = pitches.map((pitch) =>
    device.gpuDevice.createBuffer({ size: pitch * sets, usage: usage.storage | usage.copySource }),
  );
  test.own({ dispose: () => arenas.forEach((arena) => arena.destroy()) });
  const calls: Prepared[] = [];
  for (let set = 0; set < sets; set++) {
    calls.push(
      await prepare(outputs.map((spec, i) => test.own(device.view(arenas[i], spec, set * pitches[i])))),
    );
  }
  return calls;
}

async function measure(
  test: OpenCase,
  timer: Timer,
  signal: AbortSignal,
): Promise<Omit<Result, "op" | "case" | "file">> {
  const sizes = [...test.inputs.map(([, { data }]) => data.byteLength), ...test.outputs.map(byteLength)];
  const bytes = sizes.reduce((sum, size) => sum + size, 0);
  const calls = await prepareSets(test, bytes, test.outputs, async (outputs) =>
    test.prepare(await test.upload(), outputs),
  );
  await calls[0].run();
  await test.check(calls[0].outputs);
  const kernel = await timer.time(calls, signal);

  // Not zeros, which some GPUs compress.
  const data = new Uint32Array(Math.ceil(bytes / 8)).map((_, i) => Math.imul(i, 0x9e3779b1));
  const half = { dtype: "uint32", shape: [data.length] } as const;
  const copy = await timer.time(
    await prepareSets(test, bytes, [half], async (outputs) => {
      const source = test.own(await test.device.upload({ ...half, data }));
      return test.ownCall(await test.device.prepare("Identity", [source], {}, { outputs }));
    }),
    signal,
  );
  return {
    variant: calls[0].variant,
    bytes,
    time_us: kernel.microseconds,
    spread: kernel.spread,
    copy_us: copy.microseconds,
    share: copy.microseconds / kernel.microseconds,
  };
}

function barOf(result: Result): HTMLElement {
  const share = Number.isFinite(result.share)
    ? `${percent(result.share)} of copy speed`
    : "too short to time";
  return bar(
    `${result.op.replace(/^.*\./, "")} ${result.case}`,
    `${microseconds(result.time_us)}, ${share}`,
    result.share,
  );
}

export function connectTime(device: Device, deviceName: string): void {
  const section = find("#time");
  const bars = find(".bars", section);
  const save = find<HTMLAnchorElement>("a", section);
  const timer = new Timer(device);
  connect(section, async (files, signal) => {
    bars.replaceChildren();
    save.hidden = true;
    const results: Result[] = [];
    await eachCase(device, "time", files, signal, async (withCase, { op, name, expects }, file) => {
      if (expects) await withCase("whole", checkCase);
      await withCase("sampled", async (test) => {
        const result = { op, case: name, file, ...(await measure(test, timer, signal)) };
        results.push(result);
        bars.append(barOf(result));
        find(".notice", section).hidden = !timer.coarse;
      });
    });
    const report = {
      format: "wgops-bench",
      version: 1,
      device: deviceName,
      backend: "WebGPU",
      driver: navigator.userAgent,
      software: isSoftware(device),
      prepared: true,
      results,
    };
    URL.revokeObjectURL(save.href);
    save.href = URL.createObjectURL(
      new Blob([JSON.stringify(report, null, 2)], { type: "application/json" }),
    );
    save.hidden = results.length === 0;
  });
}

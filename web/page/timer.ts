import { usage } from "../src/queue.js";
import type { Device } from "../src/index.js";

const queryResolve = 512;
const maxCalls = 256;

type Recordable = { record(pass: GPUComputePassEncoder): void };

export interface Timing {
  /** For one call: the median over the batches. */
  microseconds: number;
  /** The batches' interquartile range, over the median. */
  spread: number;
}

export function isSoftware({ gpuDevice: { adapterInfo } }: Device): boolean {
  return (
    adapterInfo.isFallbackAdapter ||
    /swiftshader|llvmpipe|basic render/i.test(`${adapterInfo.architecture} ${adapterInfo.description}`)
  );
}

function commonDivisor(a: number, b: number): number {
  return b === 0 ? a : commonDivisor(b, a % b);
}

/** Times batches of calls by the GPU's timestamps or, where it has none, by the host's clock. */
export class Timer {
  private readonly stamps: { queries: GPUQuerySet; resolved: GPUBuffer } | undefined;
  /** In nanoseconds, as far as the readings tell. Browsers round timestamps, against fingerprinting. */
  private step = 0;
  private turn = 0;

  constructor(private readonly device: Device) {
    const gpu = device.gpuDevice;
    if (!gpu.features.has("timestamp-query")) return;
    this.stamps = {
      queries: gpu.createQuerySet({ type: "timestamp", count: 2 }),
      resolved: gpu.createBuffer({ size: 16, usage: queryResolve | usage.copySource | usage.storage }),
    };
  }

  get coarse(): boolean {
    return !this.stamps || this.step === 0 || this.step >= 10_000;
  }

  /** The calls take turns. */
  async time(calls: readonly Recordable[], signal: AbortSignal): Promise<Timing> {
    const software = isSoftware(this.device);
    let count = 1;
    await this.batch(calls, count, signal);
    while (count < maxCalls && (await this.batch(calls, count, signal)) < (this.coarse ? 5000 : 1000))
      count *= 4;

    const times: number[] = [];
    while (times.length < (software ? 3 : 9)) times.push((await this.batch(calls, count, signal)) / count);
    times.sort((a, b) => a - b);
    const quantile = (part: number): number => times[Math.round(part * (times.length - 1))];
    return { microseconds: quantile(0.5), spread: (quantile(0.75) - quantile(0.25)) / (quantile(0.5) || 1) };
  }

  private async batch(calls: readonly Recordable[], count: number, signal: AbortSignal): Promise<number> {
    signal.throwIfAborted();
    const { device, stamps } = this;
    const encoder = device.gpuDevice.createCommandEncoder();
    const pass = encoder.beginComputePass(
      stamps && {
        timestampWrites: { querySet: stamps.queries, beginningOfPassWriteIndex: 0, endOfPassWriteIndex: 1 },
      },
    );
    for (let i = 0; i < count; i++) calls[this.turn++ % calls.length].record(pass);
    pass.end();
    if (stamps) encoder.resolveQuerySet(stamps.queries, 0, 2, stamps.resolved, 0);

    await device.wait();
    const start = performance.now();
    device.gpuDevice.queue.submit([encoder.finish()]);
    await device.wait();
    if (!stamps) return (performance.now() - start) * 1000;

    const view = device.view(stamps.resolved, { dtype: "uint64", shape: [2] });
    const [begin, end] = (await view.download().finally(() => view.dispose())) as BigUint64Array;
    const nanoseconds = Math.max(Number(end - begin), 0);
    this.step = commonDivisor(nanoseconds, this.step);
    return nanoseconds / 1000;
  }
}

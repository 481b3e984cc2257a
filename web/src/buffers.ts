import { Unsupported } from "./errors.js";
import type { Queue } from "./queue.js";
import { roundUp } from "./types.js";

/** As `GPUBufferUsage`, which is no global in Node. */
export const usage = { mapRead: 1, copySource: 4, copyDestination: 8, uniform: 64, storage: 128 };

const maxPooled = 256;
const maxPooledBytes = 256 << 20;

/** A buffer and the count of those who need it. */
export class Allocation {
  private holders = 1;
  /** Commands that the caller has yet to submit may use it, so only the garbage collector may free it. */
  recorded = false;

  /** Without `free`, the buffer is the caller's. `ready` rejects if there was no memory for it. */
  constructor(
    readonly buffer: GPUBuffer,
    readonly ready: Promise<void> = Promise.resolve(),
    private readonly free?: () => void,
  ) {}

  get foreign(): boolean {
    return !this.free;
  }

  retain(): this {
    this.holders++;
    return this;
  }

  release(): void {
    if (--this.holders === 0 && !this.recorded) this.free?.();
  }
}

export function releaseAll(allocations: Iterable<Allocation>): void {
  for (const allocation of allocations) allocation.release();
}

export async function allReady(allocations: readonly Allocation[]): Promise<void> {
  for (const allocation of allocations) await allocation.ready;
}

/** Makes buffers, and keeps some that were freed for reuse. */
export class Buffers {
  private readonly pool: GPUBuffer[] = [];
  private pooledBytes = 0;

  constructor(
    private readonly gpu: GPUDevice,
    private readonly queue: Queue,
  ) {}

  allocate(bytes: number): Allocation {
    this.queue.check();
    const size = this.capacityFor(bytes);
    const position = this.pool.findLastIndex((buffer) => buffer.size === size);
    const { result: buffer, verdict } =
      position >= 0
        ? { result: this.take(position), verdict: Promise.resolve() }
        : this.queue.attempt(`allocate ${bytes} bytes`, () =>
            this.gpu.createBuffer({
              size,
              usage: usage.storage | usage.uniform | usage.copySource | usage.copyDestination,
            }),
          );
    return new Allocation(buffer, verdict, () => {
      verdict.then(this.keep.bind(this, buffer), () => undefined);
    });
  }

  upload(bytes: Uint8Array): Allocation {
    const allocation = this.allocate(bytes.length);
    // A write takes whole words.
    const whole = bytes.length - (bytes.length % 4);
    const last = new Uint8Array(4);
    last.set(bytes.subarray(whole));
    // It fails only where the allocation did, which `ready` reports.
    this.queue.attempt("upload", () => {
      if (whole > 0) this.gpu.queue.writeBuffer(allocation.buffer, 0, bytes.buffer, bytes.byteOffset, whole);
      if (whole < bytes.length) this.gpu.queue.writeBuffer(allocation.buffer, whole, last);
    });
    return allocation;
  }

  async download(source: Allocation, offset: number, bytes: number): Promise<ArrayBuffer> {
    const size = roundUp(bytes, 4);
    const { result: staging, verdict } = this.queue.attempt(`read ${bytes} bytes`, () =>
      this.gpu.createBuffer({ size, usage: usage.mapRead | usage.copyDestination }),
    );
    try {
      await allReady([source]);
      await verdict;
      await this.queue.submit((encoder) => {
        encoder.copyBufferToBuffer(source.buffer, offset, staging, 0, size);
      }, source.foreign);
      await this.queue.finish(staging.mapAsync(usage.mapRead));
      return staging.getMappedRange().slice(0, bytes);
    } finally {
      staging.destroy();
    }
  }

  clear(): void {
    while (this.pool.length > 0) this.take(0).destroy();
  }

  private capacityFor(bytes: number): number {
    const largest = Math.floor(this.gpu.limits.maxBufferSize / 16) * 16;
    if (bytes > largest) {
      throw new Unsupported(
        `a tensor of ${bytes} bytes is larger than the device's largest buffer, of ${largest} bytes`,
      );
    }
    // Eight sizes to an octave, so that tensors of changing shapes find each other's buffers.
    const step = Math.max(2 ** Math.floor(Math.log2(bytes) - 3), 16);
    return Math.min(roundUp(Math.max(bytes, 1), step), largest);
  }

  private take(position: number): GPUBuffer {
    const [buffer] = this.pool.splice(position, 1);
    this.pooledBytes -= buffer.size;
    return buffer;
  }

  private keep(buffer: GPUBuffer): void {
    this.pool.push(buffer);
    this.pooledBytes += buffer.size;
    while (this.pool.length > maxPooled || this.pooledBytes > maxPooledBytes) this.take(0).destroy();
  }
}

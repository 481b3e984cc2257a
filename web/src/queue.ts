import { DeviceError, messageOf } from "./errors.js";
import { roundUp } from "./types.js";

/** As `GPUBufferUsage`, which is no global in Node. */
export const usage = { mapRead: 1, copySource: 4, copyDestination: 8, storage: 128 };

/** A device's work in the order that it was asked for, and whether the device still works. */
export class Queue {
  private tail: Promise<unknown> = Promise.resolve();
  private lastVerdict: Promise<unknown> = Promise.resolve();
  private failure: string | undefined;
  /** Tasks that wait for their turn or are under way. */
  private tasks = 0;
  /** Whether the GPU has finished since the last commands. */
  private drained = false;

  constructor(private readonly gpu: GPUDevice) {
    void gpu.lost.then((info) => {
      this.fail(`the device is lost: ${info.message}`);
    });
  }

  fail(reason: string): void {
    this.failure ??= reason;
  }

  check(): void {
    if (this.failure) throw new DeviceError(this.failure);
  }

  get idle(): boolean {
    return this.drained && this.tasks === 0;
  }

  /** Compiling is asynchronous, so a later call could otherwise overtake an earlier one. */
  inTurn<Result>(task: () => Promise<Result>): Promise<Result> {
    this.tasks++;
    const result = this.tail.then(task).finally(() => this.tasks--);
    this.tail = result.then(
      () => undefined,
      () => undefined,
    );
    return result;
  }

  /** Runs `work` now. The verdict rejects if WebGPU refused any of it, and need not be awaited. */
  attempt<Result>(what: string, work: () => Result): { result: Result; verdict: Promise<void> } {
    this.drained = false;
    this.gpu.pushErrorScope("validation");
    this.gpu.pushErrorScope("out-of-memory");
    let result: Result;
    let errors: Promise<(GPUError | null)[]>;
    try {
      result = work();
    } finally {
      errors = Promise.all([this.gpu.popErrorScope(), this.gpu.popErrorScope()]).catch((error: unknown) => [
        new Error(messageOf(error)) as unknown as GPUError,
      ]);
    }
    const verdict = errors.then(([memory, validation]) => {
      const error = memory ?? validation;
      if (error) throw new DeviceError(`cannot ${what}: ${error.message}`);
    });
    verdict.catch(() => undefined);
    return { result, verdict };
  }

  /** For commands that can fail only with the device, and so are not worth a wait. */
  trust(verdict: Promise<unknown>): void {
    this.lastVerdict = verdict.catch((error: unknown) => this.fail(messageOf(error)));
  }

  /** Waits for all that was submitted, and for `also`. */
  async finish(also: Promise<unknown> = this.gpu.queue.onSubmittedWorkDone()): Promise<void> {
    try {
      await Promise.all([also, this.lastVerdict]);
      this.drained = true;
    } catch (error) {
      this.check();
      throw new DeviceError(`the device failed: ${messageOf(error)}`);
    }
    this.check();
  }

  async read(source: GPUBuffer, offset: number, bytes: number): Promise<ArrayBuffer> {
    this.check();
    const size = roundUp(bytes, 4);
    const { result: staging, verdict } = this.attempt(`read ${bytes} bytes`, () => {
      const buffer = this.gpu.createBuffer({ size, usage: usage.mapRead | usage.copyDestination });
      const encoder = this.gpu.createCommandEncoder();
      encoder.copyBufferToBuffer(source, offset, buffer, 0, size);
      this.gpu.queue.submit([encoder.finish()]);
      return buffer;
    });
    try {
      const mapped = this.finish(staging.mapAsync(usage.mapRead));
      mapped.catch(() => undefined);
      await verdict;
      await mapped;
      return staging.getMappedRange().slice(0, bytes);
    } finally {
      staging.destroy();
    }
  }
}

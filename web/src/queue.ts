import { DeviceError, messageOf } from "./errors.js";

const maxSubmissionsAhead = 256;

/** A device's work in the order that it was asked for, and whether the device still works. */
export class Queue {
  private tail: Promise<unknown> = Promise.resolve();
  private lastVerdict: Promise<unknown> = Promise.resolve();
  private submissions = 0;
  private failure: string | undefined;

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

  /** Compiling is asynchronous, so a later call could otherwise overtake an earlier one. */
  inTurn<Result>(task: () => Promise<Result>): Promise<Result> {
    const result = this.tail.then(() => {
      this.check();
      return task();
    });
    this.tail = result.then(
      () => undefined,
      () => undefined,
    );
    return result;
  }

  /** Runs `work` now. The verdict rejects if WebGPU refused any of it, and need not be awaited. */
  attempt<Result>(what: string, work: () => Result): { result: Result; verdict: Promise<void> } {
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

  /** `doubtful` commands use the caller's buffers, so the verdict is awaited. Others fail only with the device. */
  async submit(record: (encoder: GPUCommandEncoder) => void, doubtful: boolean): Promise<void> {
    const { verdict } = this.attempt("run the commands", () => {
      const encoder = this.gpu.createCommandEncoder();
      record(encoder);
      this.gpu.queue.submit([encoder.finish()]);
    });
    if (doubtful) await verdict;
    else this.lastVerdict = verdict.catch((error: unknown) => this.fail(messageOf(error)));
    if (++this.submissions % maxSubmissionsAhead === 0) await this.finish();
  }

  /** Waits for all that was submitted, and for `also`. */
  async finish(also: Promise<unknown> = this.gpu.queue.onSubmittedWorkDone()): Promise<void> {
    try {
      await Promise.all([also, this.lastVerdict]);
    } catch (error) {
      this.check();
      throw new DeviceError(`the device failed: ${messageOf(error)}`);
    }
    this.check();
  }
}

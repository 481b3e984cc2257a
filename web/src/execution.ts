// Carries out one list of commands.
import { type Command, readPart, type Resources, sourceAt } from "./commands.js";
import { encode, type Objects } from "./objects.js";
import type { Queue } from "./queue.js";

/** A larger copy goes in parts, so that little of it is in memory at a time. */
const chunkBytes = 32 << 20;

type Named<Name> = Extract<Command, [Name, ...unknown[]]>;

/** After a failure it goes on, as WebGPU does, so that we still hold the objects that the runtime believes in. */
export class Execution {
  private readonly errors: unknown[] = [];
  private readonly verdicts: Promise<void>[] = [];
  private readonly released: GPUBuffer[] = [];
  private open: { encoder: GPUCommandEncoder; pass: GPUComputePassEncoder } | undefined;
  private readonly copied = { step: "loading weights" as const, done: 0, total: 0 };

  /** The verdict on `doubtful` commands is awaited: those that allocate, or use the caller's buffers. */
  constructor(
    private readonly gpu: GPUDevice,
    private readonly queue: Queue,
    private readonly objects: Objects,
    private readonly resources: Resources,
    private readonly payload: Uint8Array,
    private doubtful: boolean,
  ) {}

  /** Gives the result of a `read`. */
  async run(commands: Command[]): Promise<Uint8Array | undefined> {
    const pipelines = commands.filter((command) => command[0] === "pipeline");
    if (pipelines.length > 0) await this.compile(pipelines);
    for (const command of commands) if (command[0] === "copy") this.copied.total += command[4];
    let result: Uint8Array | undefined;
    for (let next = 0; next < commands.length;) {
      this.attempt(() => {
        while (next < commands.length && this.applyAtOnce(commands[next])) next++;
      });
      if (next < commands.length) result = await this.applyLater(commands[next++]).catch(this.note);
    }
    this.destroyReleased();
    if (this.doubtful) await this.judge();
    else this.queue.trust(Promise.all(this.verdicts));
    if (this.errors.length > 0) throw this.errors[0];
    this.queue.check();
    return result;
  }

  private readonly note = (error: unknown): undefined => void this.errors.push(error);

  private attempt(work: () => void): void {
    this.verdicts.push(this.queue.attempt("run the commands", work).verdict);
  }

  private async judge(): Promise<void> {
    await Promise.all(this.verdicts.splice(0)).catch(this.note);
  }

  private async compile(pipelines: Named<"pipeline">[]): Promise<void> {
    let done = 0;
    const compiling = pipelines.map(async ([, ...pipeline]) => {
      await this.objects.addPipeline(...pipeline);
      this.resources.onProgress?.({ step: "compiling shaders", done: ++done, total: pipelines.length });
    });
    await Promise.all(compiling.map((one) => one.catch(this.note)));
  }

  /** False for a command that has to wait. */
  private applyAtOnce(command: Command): boolean {
    const { gpu, objects } = this;
    try {
      switch (command[0]) {
        case "dispatches":
          this.dispatch(new Float64Array(this.payload.slice(command[1], command[1] + command[2]).buffer));
          break;
        case "submit":
          this.open?.pass.end();
          if (this.open && this.errors.length === 0) gpu.queue.submit([this.open.encoder.finish()]);
          this.open = undefined;
          this.destroyReleased();
          break;
        case "write":
          this.write(command[1], command[2], this.payload.subarray(command[3], command[3] + command[4]));
          break;
        case "buffer":
          this.doubtful = true;
          objects.addBuffer(command[1], command[2], command[3]);
          break;
        case "adopt":
          if (this.resources.adopted) objects.adopt(command[1], this.resources.adopted);
          break;
        case "group":
          if (objects.addGroup(command[1], command[2], command[3]).foreign) this.doubtful = true;
          break;
        case "release": {
          const buffer = objects.release(command[1]);
          if (buffer) this.released.push(buffer);
          break;
        }
        default:
          return ["pipeline", "fetch", "open"].includes(command[0]);
      }
    } catch (error) {
      this.note(error);
    }
    return true;
  }

  private dispatch(numbers: Float64Array): void {
    if (!this.open) {
      const encoder = this.gpu.createCommandEncoder();
      this.open = { encoder, pass: encoder.beginComputePass() };
    }
    for (let at = 0; at < numbers.length; at += 4) {
      const dispatch = this.objects.bind([numbers[at], numbers[at + 1], numbers[at + 2], numbers[at + 3]]);
      this.doubtful ||= dispatch.group.foreign;
      encode(this.open.pass, dispatch);
    }
  }

  private async applyLater(command: Command): Promise<Uint8Array | undefined> {
    if (command[0] === "wait" || command[0] === "read") await this.judge();
    if (this.errors.length > 0) return;
    this.resources.signal?.throwIfAborted();
    switch (command[0]) {
      case "copy":
        return void (await this.copy(command));
      case "read":
        return new Uint8Array(await this.queue.read(this.objects.buffer(command[1]), command[2], command[3]));
      default:
        return void (await this.queue.finish());
    }
  }

  private async copy([, buffer, source, offset, size]: Named<"copy">): Promise<void> {
    for (let at = 0; at < size; at += chunkBytes) {
      if (at > 0) await this.queue.finish();
      const part = await readPart(
        sourceAt(this.resources, source),
        offset + at,
        Math.min(size - at, chunkBytes),
      );
      this.attempt(() => this.write(buffer, at, part));
      this.copied.done += part.length;
      this.resources.onProgress?.({ ...this.copied });
    }
  }

  /** A write takes whole words, so the last is padded. */
  private write(id: number, offset: number, bytes: Uint8Array): void {
    const buffer = this.objects.buffer(id);
    const whole = bytes.length - (bytes.length % 4);
    if (whole > 0) this.gpu.queue.writeBuffer(buffer, offset, bytes.buffer, bytes.byteOffset, whole);
    if (whole === bytes.length) return;
    const last = new Uint8Array(4);
    last.set(bytes.subarray(whole));
    this.gpu.queue.writeBuffer(buffer, offset + whole, last);
  }

  private destroyReleased(): void {
    for (const buffer of this.released.splice(0)) buffer.destroy();
  }
}

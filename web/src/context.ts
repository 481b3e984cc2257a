// A device of the runtime in WebAssembly, joined to a GPUDevice.
import { type Bridge, type Reply, valueOf } from "./bridge.js";
import { type Command, type CommandList, fromSources, type Resources } from "./commands.js";
import { DeviceError } from "./errors.js";
import { Execution } from "./execution.js";
import { Objects } from "./objects.js";
import { Queue } from "./queue.js";

/** The limits that plans depend on. */
const limitNames = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "minStorageBufferOffsetAlignment",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupsPerDimension",
  "maxStorageBuffersPerShaderStage",
] as const;

export function limitsOf(limits: GPUSupportedLimits): Record<string, number> {
  return Object.fromEntries(limitNames.map((name) => [name, limits[name]]));
}

/** What the garbage collector leaves of a handle. */
interface Remains {
  context: Context;
  id: number;
  /** A tensor's, if the caller has seen it and so may still use it. */
  buffer?: GPUBuffer;
}

const collected = new FinalizationRegistry<Remains>(({ context, id, buffer }) => {
  if (buffer) {
    context.objects.keep(buffer);
    context.start("expose", { tensor: id });
  }
  context.release(id);
});

/** These only tidy up, and so work on a device that has failed too. */
const tidying = ["expose", "forget", "release"];

/** One of the runtime's objects. It is released when this is, or when the garbage collector takes this. */
export class Handle {
  readonly remains: Remains;
  private live = true;

  constructor(
    private readonly context: Context,
    readonly id: number,
  ) {
    this.remains = { context, id };
    collected.register(this, this.remains, this);
  }

  get released(): boolean {
    return !this.live;
  }

  release(): void {
    if (this.live) this.context.release(this.id);
    this.live = false;
    collected.unregister(this);
  }
}

/** What a device's tensors, calls and models share. */
export class Context {
  readonly queue: Queue;
  readonly objects: Objects;
  /** Of the runtime's device. */
  readonly id: number;
  /** They go with the next request. */
  private released: number[] = [];
  /** Some object may be invalid, so from then on every verdict is awaited. */
  private hasFailed = false;
  /** Runs that wait for values from the GPU on their way, and the requests that were made meanwhile. */
  private unfinished = 0;
  private lastUnfinished: Promise<unknown> = Promise.resolve();

  constructor(
    readonly gpu: GPUDevice,
    readonly planner: Bridge,
  ) {
    this.queue = new Queue(gpu);
    this.objects = new Objects(gpu);
    this.id = planner.ask("open", { limits: limitsOf(gpu.limits) }) as number;
  }

  /** The runtime answers, or refuses, at once. `done` gives the result of its commands, which run in their turn. */
  start<Value>(
    method: string,
    request: object,
    resources: Resources = {},
  ): { value: Value; done: Promise<Uint8Array | undefined>; last?: Command } {
    if (!tidying.includes(method)) this.queue.check();
    const { gpu, queue, objects, planner } = this;
    const reply = planner.reply(method, {
      ...request,
      device: this.id,
      idle: Number(queue.idle),
      released: this.unfinished > 0 ? [] : this.released.splice(0),
    }) as Reply & CommandList;
    const payload = planner.bytes(reply.payload).slice();
    const done = queue.inTurn(async () => {
      try {
        return await new Execution(gpu, queue, objects, resources, payload, this.hasFailed).run(
          reply.commands,
        );
      } catch (error) {
        if (error instanceof DeviceError && !tidying.includes(method)) this.forget();
        throw error;
      }
    });
    done.catch(() => undefined);
    return { value: valueOf(reply) as Value, done, last: reply.commands.at(-1) };
  }

  /** Resolves when all its commands are submitted. On the way the runtime may wait for files, or for the GPU's values. */
  request<Value>(method: string, request: object, resources: Resources = {}): Promise<Value> {
    if (this.unfinished > 0) {
      const copy = structuredClone(request);
      return this.inOrder(() => this.complete(this.start(method, copy, resources), resources));
    }
    const first = this.start<{ job?: number } | null>(method, request, resources);
    const result = this.complete<Value>(first, resources);
    return method === "call" && first.value?.job !== undefined ? this.holdUp(result) : result;
  }

  /** Does `work` now, or after the runs that have yet to give all their commands. */
  inOrder<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.unfinished > 0 ? this.holdUp(this.lastUnfinished.then(work)) : work();
  }

  release(id: number): void {
    if (this.released.push(id) === 1) queueMicrotask(() => void this.flush());
  }

  /** Drops the runtime's plans and spare buffers. */
  forget(): void {
    this.hasFailed = true;
    this.start("forget", {});
  }

  /** Sends what was released. */
  async flush(): Promise<void> {
    while (this.unfinished > 0) await this.lastUnfinished;
    if (this.released.length > 0) await this.start("release", {}).done.catch(() => undefined);
  }

  private holdUp<Result>(result: Promise<Result>): Promise<Result> {
    const end = (): number => this.unfinished--;
    this.unfinished++;
    this.lastUnfinished = result.then(end, end);
    return result;
  }

  private async complete<Value>(step: ReturnType<Context["start"]>, resources: Resources): Promise<Value> {
    for (;;) {
      const { job, id } = (step.value ?? {}) as { job?: number; id?: number };
      try {
        // Files are waited for here, where they hold up no other work.
        const result = (await step.done) ?? (await fromSources(step.last, resources));
        if (job === undefined) return step.value as Value;
        step = this.planner.lend([result], ([place]) =>
          this.start("resume", { job, result: place }, resources),
        );
      } catch (error) {
        this.abandon(step.value, job ?? id);
        throw error;
      }
    }
  }

  /** Releases what a request that failed has made: an object, or a call's outputs. */
  private abandon(value: unknown, id: number | undefined): void {
    const outputs = Array.isArray(value) ? value : ((value as { outputs?: unknown[] } | null)?.outputs ?? []);
    for (const made of [{ id }, ...(outputs as { id?: number }[])])
      if (made.id !== undefined) this.release(made.id);
  }
}

// A device of the runtime in WebAssembly, joined to a GPUDevice.
import { type Bridge, type Reply, valueOf } from "./bridge.js";
import type { CommandList, Resources } from "./commands.js";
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

const collected = new FinalizationRegistry<{ context: Context; id: number }>(({ context, id }) =>
  context.release(id),
);

/** One of the runtime's objects. It is released when this is, or when the garbage collector takes this. */
export class Handle {
  private live = true;

  constructor(
    private readonly context: Context,
    readonly id: number,
  ) {
    collected.register(this, { context, id }, this);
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
  ): { value: Value; done: Promise<Uint8Array | undefined> } {
    if (method !== "release" && method !== "forget") this.queue.check();
    const { gpu, queue, objects, planner } = this;
    const reply = planner.reply(method, {
      ...request,
      device: this.id,
      released: this.released.splice(0),
    }) as Reply & CommandList;
    const payload = planner.bytes(reply.payload).slice();
    const done = queue.inTurn(async () => {
      try {
        return await new Execution(gpu, queue, objects, resources, payload, this.hasFailed).run(
          reply.commands,
        );
      } catch (error) {
        if (method !== "forget" && method !== "release") this.forget();
        throw error;
      }
    });
    done.catch(() => undefined);
    return { value: valueOf(reply) as Value, done };
  }

  /** Resolves when all its commands are submitted. On the way the runtime may wait for files, or for the GPU's values. */
  async request<Value>(method: string, request: object, resources: Resources = {}): Promise<Value> {
    let { value, done } = this.start<unknown>(method, request, resources);
    for (;;) {
      const { job, id } = (value ?? {}) as { job?: number; id?: number };
      try {
        const result = (await done) ?? new Uint8Array();
        if (job === undefined) return value as Value;
        ({ value, done } = this.planner.lend([result], ([place]) =>
          this.start("resume", { job, result: place }, resources),
        ));
      } catch (error) {
        this.abandon(value, job ?? id);
        throw error;
      }
    }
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
    if (this.released.length > 0) await this.start("release", {}).done.catch(() => undefined);
  }

  /** Releases what a request that failed has made: an object, or a call's outputs. */
  private abandon(value: unknown, id: number | undefined): void {
    const outputs = Array.isArray(value) ? value : ((value as { outputs?: unknown[] } | null)?.outputs ?? []);
    for (const made of [{ id }, ...(outputs as { id?: number }[])])
      if (made.id !== undefined) this.release(made.id);
  }
}

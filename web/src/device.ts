// The public handles. They are in one file because each refers to the others.
import type { Dispatch, Resources } from "./commands.js";
import { Context, Handle, limitsOf } from "./context.js";
import { DeviceError, InvalidArgument, messageOf } from "./errors.js";
import { type BoundDispatch, encode } from "./objects.js";
import { loadPlanner } from "./planner.js";
import { usage } from "./queue.js";
import {
  type Attributes,
  byteLength,
  bytesOf,
  checkSpec,
  type DType,
  elementsOf,
  type HostTensor,
  isList,
  naming,
  roundUp,
  specOf,
  type TensorSpec,
  type TypedArray,
} from "./types.js";

export interface DeviceOptions {
  /** Your own device. wgops needs no optional feature and no raised limit. */
  device?: GPUDevice;
  /** Where to ask for one otherwise. The default is `navigator.gpu`. */
  gpu?: GPU;
}

export interface CallOptions {
  /** Where the results go. By default they are allocated. */
  outputs?: readonly Tensor[];
  /** Forces a kernel variant, or its tunables. */
  kernel?: { variant?: string; tunables?: Readonly<Record<string, number>> };
}

/** @internal A tensor of the runtime's. */
export interface Placed {
  id: number;
  spec: TensorSpec;
  buffer: number;
  offset: number;
}

/** @internal An operator, or a model with the names of the inputs that it is given. */
export type Callee = { op: string } | { model: number; names: readonly string[] };

interface PreparedReply {
  id: number;
  outputs: Placed[];
  variant: string;
  dispatches: Dispatch[];
  stages: { first: number; op: string }[];
}

/** Dense, row-major elements on the GPU, packed at their true width. */
export class Tensor implements TensorSpec {
  readonly dtype: DType;
  readonly shape: readonly number[];
  readonly device: Device;
  /** In bytes, from the start of `buffer`. */
  readonly offset: number;
  private readonly handle: Handle;
  private readonly findBuffer: () => GPUBuffer;

  /** @internal Without `buffer`, it is known once the commands that made the tensor have run. */
  constructor(device: Device, placed: Placed, buffer?: GPUBuffer) {
    this.dtype = placed.spec.dtype;
    this.shape = Object.freeze(placed.spec.shape);
    this.device = device;
    this.offset = placed.offset;
    this.handle = new Handle(device.context, placed.id);
    this.findBuffer = () => buffer ?? device.context.objects.buffer(placed.buffer);
  }

  /** @internal */
  get id(): number {
    this.checkLive();
    return this.handle.id;
  }

  get buffer(): GPUBuffer {
    this.checkLive();
    return (this.handle.remains.buffer = this.findBuffer());
  }

  get byteLength(): number {
    return byteLength(this);
  }

  /** Waits for earlier calls. float16 and bfloat16 come as their bits, and bool as bytes. */
  async download(): Promise<TypedArray> {
    this.checkLive();
    const { context } = this.device;
    const { queue } = context;
    return elementsOf(
      await context.inOrder(() =>
        queue.inTurn(() => queue.read(this.findBuffer(), this.offset, this.byteLength)),
      ),
      this.dtype,
    );
  }

  /** Replaces the elements, after earlier calls have read them. `data` may change as soon as this returns. */
  async write(data: ArrayBufferView): Promise<void> {
    // By a kernel, which unlike a buffer write can end inside a word.
    const source = this.device.startUpload({ data, shape: this.shape, dtype: this.dtype });
    const written = this.device.call("Identity", [source], {}, { outputs: [this] });
    source.dispose();
    await written;
  }

  /** Frees the memory for reuse once earlier calls are done with it. Otherwise the garbage collector does. */
  dispose(): void {
    this.handle.release();
  }

  private checkLive(): void {
    if (this.handle.released) throw new InvalidArgument("the tensor was disposed of");
  }
}

/** A call with nothing left to do but run. */
export class Prepared {
  /** The same tensors for every run. They outlast `dispose`. */
  readonly outputs: Tensor[];
  readonly variant: string;
  /** @internal The first dispatch of each of a model's kernels, and its operator, unless it is only a map. */
  readonly stages: PreparedReply["stages"];
  /** @internal */
  bound: readonly BoundDispatch[];
  readonly dispatches: number;
  private readonly context: Context;
  private readonly handle: Handle;
  private recorded = false;

  /** @internal */
  constructor(context: Context, reply: PreparedReply, outputs: Tensor[]) {
    this.context = context;
    this.handle = new Handle(context, reply.id);
    this.outputs = outputs;
    this.variant = reply.variant;
    this.stages = reply.stages;
    this.bound = reply.dispatches.map((dispatch) => context.objects.bind(dispatch));
    this.dispatches = this.bound.length;
  }

  /** Resolves when the run is submitted. */
  async run(): Promise<void> {
    await this.context.request("run", { prepared: this.id() });
  }

  /** Adds the dispatches to your encoder or pass, for you to submit. */
  record(target: GPUCommandEncoder | GPUComputePassEncoder): void {
    const prepared = this.id();
    this.context.queue.check();
    if (!this.recorded) {
      this.context.start("recorded", { prepared });
      this.context.objects.countRecordings(this.bound, 1);
      this.recorded = true;
    }
    const pass = "beginComputePass" in target ? target.beginComputePass() : target;
    for (const dispatch of this.bound) encode(pass, dispatch);
    if (pass !== target) pass.end();
  }

  /**
   * Frees its buffers. After `record`, say whether you have `submitted` all those commands: otherwise the buffers
   * wait for the garbage collector.
   */
  dispose({ submitted = false }: { submitted?: boolean } = {}): void {
    if (this.recorded && submitted) this.context.objects.countRecordings(this.bound, -1);
    this.bound = [];
    this.handle.release();
  }

  private id(): number {
    if (this.handle.released) throw new InvalidArgument("the prepared call was disposed of");
    return this.handle.id;
  }
}

/** @internal */
export function checkTensor(tensor: unknown): asserts tensor is Tensor {
  if (tensor instanceof Promise)
    throw new InvalidArgument("it is a Promise: put `await` before the call that makes it");
  if (!(tensor instanceof Tensor))
    throw new InvalidArgument("it is no Tensor: make one with `await device.upload()`");
}

function idsOf(
  device: Device,
  side: string,
  tensors: readonly Tensor[],
  names: readonly string[] = [],
): number[] {
  if (!isList(tensors)) {
    const advice =
      tensors instanceof Promise ? ", not a Promise: put `await` before the call that makes it" : "";
    throw new InvalidArgument(`the ${side}s must be a list of Tensors${advice}`);
  }
  return tensors.map((tensor, i) =>
    naming(i < names.length ? `${side} '${names[i]}'` : `${side} ${i}`, () => {
      checkTensor(tensor);
      if (tensor.device !== device) throw new InvalidArgument("it is a tensor of another Device");
      return tensor.id;
    }),
  );
}

async function requestDevice(gpu: GPU | undefined): Promise<GPUDevice> {
  if (!gpu) {
    throw new DeviceError(
      "there is no WebGPU here: a page needs HTTPS or localhost, and Node the option `gpu`",
    );
  }
  try {
    const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
    if (!adapter) throw new Error("WebGPU has no adapter");
    return await adapter.requestDevice({
      requiredLimits: limitsOf(adapter.limits),
      requiredFeatures: adapter.features.has("timestamp-query") ? ["timestamp-query"] : [],
    });
  } catch (error) {
    throw new DeviceError(`cannot open a device: ${messageOf(error)}`);
  }
}

function sourceOf({ data }: HostTensor): Resources {
  return { sources: [bytesOf(data).slice()] };
}

/** Calls run in the order that they were made, and resolve when they are submitted. */
export class Device {
  /** @internal */
  readonly context: Context;
  /** Absent for the caller's device. Node's devices die with their `GPU`, so it is kept. */
  private readonly source: GPU | undefined;
  /** Only the garbage collector releases it, since tensors may be disposed of after their device. */
  private readonly handle: Handle;

  private constructor(context: Context, source: GPU | undefined) {
    this.context = context;
    this.source = source;
    this.handle = new Handle(context, context.id);
  }

  static async open({ device, gpu }: DeviceOptions = {}): Promise<Device> {
    const source = device ? undefined : (gpu ?? (globalThis as { navigator?: { gpu?: GPU } }).navigator?.gpu);
    if (device && !device.limits) throw new InvalidArgument("the option `device` is no GPUDevice");
    const planner = await loadPlanner();
    return new Device(new Context(device ?? (await requestDevice(source)), planner), source);
  }

  get gpuDevice(): GPUDevice {
    return this.context.gpu;
  }

  /** The data is taken at once, so it may change as soon as this returns. */
  async upload(tensor: HostTensor): Promise<Tensor> {
    return new Tensor(this, await this.context.request("upload", specOf(tensor), sourceOf(tensor)));
  }

  /** @internal With no wait. If it fails, so do the calls that use it. */
  startUpload(tensor: HostTensor): Tensor {
    return new Tensor(this, this.context.start<Placed>("upload", specOf(tensor), sourceOf(tensor)).value);
  }

  /** Its elements are undefined. */
  async empty(spec: TensorSpec): Promise<Tensor> {
    return new Tensor(this, await this.context.request("empty", checkSpec(spec)));
  }

  /** A tensor in your buffer, `offset` bytes in. The buffer stays yours. */
  view(buffer: GPUBuffer, spec: TensorSpec, offset = 0): Tensor {
    const checked = checkSpec(spec);
    if (!(buffer?.usage & usage.storage)) throw new InvalidArgument("the buffer lacks the usage STORAGE");
    if (offset < 0 || offset % 4 !== 0)
      throw new InvalidArgument(`offset is ${offset}, but must be a multiple of 4`);
    const end = offset + roundUp(byteLength(checked), 4);
    if (end > buffer.size)
      throw new InvalidArgument(`the view needs ${end} bytes, but the buffer has ${buffer.size}`);
    const described = {
      number: this.context.objects.numberOf(buffer),
      size: buffer.size,
      usage: buffer.usage,
    };
    const { value } = this.context.start<Placed>(
      "view",
      { ...checked, buffer: described, offset },
      { adopted: buffer },
    );
    return new Tensor(this, value, buffer);
  }

  /** Any operator by name. Operands that the host reads, such as `repeats`, are attributes. */
  async call(
    op: string,
    inputs: readonly Tensor[],
    attributes: Attributes = {},
    options: CallOptions = {},
  ): Promise<Tensor[]> {
    return this.run({ op: String(op) }, inputs, attributes, options);
  }

  /** Does everything but run it. May compile shaders for these very extents. */
  prepare(
    op: string,
    inputs: readonly Tensor[],
    attributes: Attributes = {},
    options: CallOptions = {},
  ): Promise<Prepared> {
    return this.bind({ op: String(op) }, inputs, attributes, options);
  }

  /** @internal */
  async run(
    callee: Callee,
    inputs: readonly Tensor[],
    attributes: Attributes,
    options: CallOptions,
    resources?: Resources,
  ): Promise<Tensor[]> {
    const request = this.describe(callee, inputs, attributes, options);
    const given = [...(options.outputs ?? [])];
    const made = await this.context.request<Placed[]>("call", request, resources);
    return [...given, ...made.map((placed) => new Tensor(this, placed))];
  }

  /** @internal */
  async bind(
    callee: Callee,
    inputs: readonly Tensor[],
    attributes: Attributes,
    options: CallOptions,
    resources?: Resources,
  ): Promise<Prepared> {
    const request = this.describe(callee, inputs, attributes, options);
    const given = [...(options.outputs ?? [])];
    const reply = await this.context.request<PreparedReply>("prepare", request, resources);
    return new Prepared(this.context, reply, [
      ...given,
      ...reply.outputs.map((placed) => new Tensor(this, placed)),
    ]);
  }

  private describe(
    callee: Callee,
    inputs: readonly Tensor[],
    attributes: Attributes,
    { outputs = [], kernel }: CallOptions,
  ): object {
    const tensors = naming("op" in callee ? callee.op : "the model", () => ({
      inputs: idsOf(this, "input", inputs, "op" in callee ? [] : callee.names),
      outputs: idsOf(this, "output", outputs),
    }));
    for (const [name, value] of Object.entries({ ...attributes }) as [string, unknown][]) {
      if (value instanceof Tensor)
        throw new InvalidArgument(`${name} is a Tensor, but the host reads it: give its numbers`);
    }
    return { ...callee, ...tensors, attributes, kernel };
  }

  /** Resolves when the GPU has finished all earlier calls. */
  wait(): Promise<void> {
    const { context } = this;
    void context.flush();
    return context.inOrder(() => context.queue.inTurn(() => context.queue.finish()));
  }

  /** Frees what wgops keeps, and destroys the `GPUDevice` unless it is yours. */
  async dispose(): Promise<void> {
    const { queue, gpu } = this.context;
    await this.wait().catch(() => undefined);
    await this.context.flush();
    this.context.forget();
    await this.wait().catch(() => undefined);
    queue.fail("the Device was disposed of");
    if (this.source) gpu.destroy();
  }
}

/** @internal */
export function checkDevice(device: unknown): void {
  if (!(device instanceof Device))
    throw new InvalidArgument("the device must come from `await Device.open()`");
}

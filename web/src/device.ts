// The public handles. They are in one file because each refers to the others.
import { Allocation, usage } from "./buffers.js";
import { bindCall, type BoundCall, type Call, type KernelChoice } from "./call.js";
import { Context, limitsOf } from "./context.js";
import { DeviceError, InvalidArgument, messageOf } from "./errors.js";
import { loadPlanner } from "./planner.js";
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
  kernel?: KernelChoice;
}

/** Dense, row-major elements on the GPU, packed at their true width. */
export class Tensor implements TensorSpec {
  readonly dtype: DType;
  readonly shape: readonly number[];
  readonly device: Device;
  /** In bytes, from the start of `buffer`. */
  readonly offset: number;
  private held: Allocation | undefined;

  /** @internal Takes over one hold on `allocation`. */
  constructor(device: Device, spec: TensorSpec, allocation: Allocation, offset = 0) {
    this.dtype = spec.dtype;
    this.shape = Object.freeze(spec.shape);
    this.device = device;
    this.offset = offset;
    this.held = allocation;
  }

  /** @internal */
  get allocation(): Allocation {
    if (!this.held) throw new InvalidArgument("the tensor was disposed of");
    return this.held;
  }

  get buffer(): GPUBuffer {
    return this.allocation.buffer;
  }

  get byteLength(): number {
    return byteLength(this);
  }

  /** Waits for earlier calls. float16 and bfloat16 come as their bits, and bool as bytes. */
  async download(): Promise<TypedArray> {
    const { queue, buffers } = this.device.context;
    const source = this.allocation.retain();
    try {
      return elementsOf(
        await queue.inTurn(() => buffers.download(source, this.offset, this.byteLength)),
        this.dtype,
      );
    } finally {
      source.release();
    }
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
    this.held?.release();
    this.held = undefined;
  }
}

/** A call with nothing left to do but run. */
export class Prepared {
  /** The same tensors for every run. They outlast `dispose`. */
  readonly outputs: Tensor[];
  private readonly bound: BoundCall;

  /** @internal */
  constructor(bound: BoundCall, outputs: Tensor[]) {
    this.bound = bound;
    this.outputs = outputs;
  }

  get variant(): string {
    return this.bound.program.plan.variant;
  }

  get dispatches(): number {
    return this.bound.groups.length;
  }

  /** Resolves when the run is submitted. */
  run(): Promise<void> {
    return this.bound.run();
  }

  /** Adds the dispatches to your encoder or pass, for you to submit. */
  record(target: GPUCommandEncoder | GPUComputePassEncoder): void {
    this.bound.record(target);
  }

  dispose(): void {
    this.bound.dispose();
  }
}

function checkTensors(device: Device, side: string, tensors: readonly Tensor[]): void {
  if (!isList(tensors)) throw new InvalidArgument(`the ${side}s must be a list of Tensors`);
  for (const [i, tensor] of tensors.entries()) {
    naming(`${side} ${i}`, () => {
      if (!(tensor instanceof Tensor)) throw new InvalidArgument("it is no Tensor: upload it first");
      if (tensor.device !== device) throw new InvalidArgument("it is a tensor of another Device");
      // Which throws if it was disposed of.
      return tensor.allocation;
    });
  }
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

/** Calls run in the order that they were made, and resolve when they are submitted. */
export class Device {
  /** @internal */
  readonly context: Context;
  /** Absent for the caller's device. Node's devices die with their `GPU`, so it is kept. */
  private readonly source: GPU | undefined;

  private constructor(context: Context, source: GPU | undefined) {
    this.context = context;
    this.source = source;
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
    const uploaded = this.startUpload(tensor);
    await uploaded.allocation.ready;
    return uploaded;
  }

  /** @internal */
  startUpload(tensor: HostTensor): Tensor {
    return new Tensor(this, specOf(tensor), this.context.buffers.upload(bytesOf(tensor.data)));
  }

  /** Its elements are undefined. */
  async empty(spec: TensorSpec): Promise<Tensor> {
    const checked = checkSpec(spec);
    const allocation = this.context.buffers.allocate(byteLength(checked));
    await allocation.ready;
    return new Tensor(this, checked, allocation);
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
    return new Tensor(this, checked, new Allocation(buffer), offset);
  }

  /** Any operator by name. Operands that the host reads, such as `repeats`, are attributes. */
  async call(
    op: string,
    inputs: readonly Tensor[],
    attributes: Attributes = {},
    options: CallOptions = {},
  ): Promise<Tensor[]> {
    return (await this.bind(op, inputs, attributes, options, "run")).outputs;
  }

  /** Does everything but run it. May compile shaders for these very extents. */
  prepare(
    op: string,
    inputs: readonly Tensor[],
    attributes: Attributes = {},
    options: CallOptions = {},
  ): Promise<Prepared> {
    return this.bind(op, inputs, attributes, options, "prepare");
  }

  /** @internal */
  async bind(
    callee: Call["callee"],
    inputs: readonly Tensor[],
    attributes: Attributes,
    options: CallOptions,
    mode: "run" | "prepare",
  ): Promise<Prepared> {
    naming(typeof callee === "object" ? "the model" : callee, () => {
      checkTensors(this, "input", inputs);
      checkTensors(this, "output", options.outputs ?? []);
    });
    for (const [name, value] of Object.entries({ ...attributes }) as [string, unknown][]) {
      if (value instanceof Tensor)
        throw new InvalidArgument(`${name} is a Tensor, but the host reads it: give its numbers`);
    }
    const outputs = [...(options.outputs ?? [])];
    const call = { callee, inputs, outputs, attributes, kernel: options.kernel };
    const { bound, allocated } = await bindCall(this.context, call, mode);
    outputs.push(...allocated.map((output) => new Tensor(this, output, output.allocation, output.offset)));
    return new Prepared(bound, outputs);
  }

  /** Resolves when the GPU has finished all earlier calls. */
  wait(): Promise<void> {
    return this.context.queue.inTurn(() => this.context.queue.finish());
  }

  /** Frees what wgops keeps, and destroys the `GPUDevice` unless it is yours. */
  async dispose(): Promise<void> {
    const { queue, programs, buffers, gpu } = this.context;
    await this.wait().catch(() => undefined);
    queue.fail("the Device was disposed of");
    programs.forget();
    // Freed buffers reach the pool a moment later.
    await Promise.resolve();
    buffers.clear();
    if (this.source) gpu.destroy();
  }
}

/** @internal */
export function checkDevice(device: unknown): void {
  if (!(device instanceof Device))
    throw new InvalidArgument("the device must come from `await Device.open()`");
}

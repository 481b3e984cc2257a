import { Allocation, usage } from "./buffers.js";
import { bindCall, type CallOptions, type Prepared } from "./call.js";
import { Context, limitsOf } from "./context.js";
import { DeviceError, InvalidArgument, messageOf } from "./errors.js";
import { loadPlanner } from "./planner.js";
import { Tensor } from "./tensor.js";
import {
  type Attributes,
  byteLength,
  bytesOf,
  checkSpec,
  type HostTensor,
  roundUp,
  specOf,
  type TensorSpec,
} from "./types.js";

export interface DeviceOptions {
  /** Your own device. wgops needs no optional feature and no raised limit. */
  device?: GPUDevice;
  /** Where to ask for one otherwise. The default is `navigator.gpu`. */
  gpu?: GPU;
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
    return (await bindCall({ device: this, callee: op, inputs, attributes, options }, "run")).outputs;
  }

  /** Does everything but run it. May compile shaders for these very extents. */
  prepare(
    op: string,
    inputs: readonly Tensor[],
    attributes: Attributes = {},
    options: CallOptions = {},
  ): Promise<Prepared> {
    return bindCall({ device: this, callee: op, inputs, attributes, options }, "prepare");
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

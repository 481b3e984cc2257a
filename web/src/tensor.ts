import type { Allocation } from "./buffers.js";
import type { Device } from "./device.js";
import { InvalidArgument } from "./errors.js";
import { byteLength, type DType, elementsOf, type TensorSpec, type TypedArray } from "./types.js";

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

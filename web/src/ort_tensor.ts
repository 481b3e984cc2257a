// onnxruntime-web's Tensor.
import type { Tensor as DeviceTensor } from "./device.js";
import { InvalidArgument, Unsupported } from "./errors.js";
import { arrayType, checkSpec, defaultDtype, type DType, isList, specOf, type TypedArray } from "./types.js";

export type DataLocation = "none" | "cpu" | "gpu-buffer";

export interface GpuBufferOptions {
  dims: readonly number[];
  dataType?: DType;
  download?: () => Promise<TypedArray>;
  dispose?: () => void;
}

interface OnGpu extends Pick<GpuBufferOptions, "download" | "dispose"> {
  buffer: GPUBuffer;
  /** Of a session's output. */
  tensor?: DeviceTensor;
}

/** As onnxruntime-web, we give float16 as a Float16Array where there is one, and else as its bits. */
const { Float16Array } = globalThis as { Float16Array?: typeof Uint16Array };

export function asElements(type: DType, data: TypedArray): TypedArray {
  return type === "float16" && Float16Array
    ? new Float16Array(data.buffer, data.byteOffset, data.length)
    : data;
}

function fromList(type: DType, list: readonly (number | bigint | boolean)[]): TypedArray {
  const array = type === "float16" ? Float16Array : arrayType(type);
  if (!array)
    throw new InvalidArgument("float16 from a list needs Float16Array: give the bits in a Uint16Array");
  return new array(list.map((value) => (type.endsWith("int64") ? BigInt(value) : Number(value))) as never);
}

function typeOfList([first]: unknown[]): string {
  if (typeof first === "boolean") return "bool";
  if (typeof first === "string") return "string";
  throw new InvalidArgument('a list of numbers needs its type, as in `new Tensor("float32", list)`');
}

type Data = TypedArray | Uint8ClampedArray | readonly (number | bigint | boolean)[];

export class Tensor {
  readonly type: DType;
  readonly dims: readonly number[];
  readonly size: number;
  /** @internal */
  onGpu: OnGpu | undefined;
  private cpuData: TypedArray | undefined;
  private dataLocation: DataLocation;

  constructor(type: DType, data: Data, dims?: readonly number[]);
  constructor(data: Data, dims?: readonly number[]);
  /** @internal */
  constructor(type: DType, data: OnGpu, dims: readonly number[]);
  constructor(...given: unknown[]) {
    if (typeof given[0] !== "string")
      given.unshift(
        isList(given[0]) ? typeOfList(given[0] as unknown[]) : defaultDtype(given[0] as TypedArray),
      );
    if (given[0] === "string") throw new Unsupported("wgops has no tensors of strings");
    const [type, data, dims = [(data as TypedArray).length]] = given as [
      DType,
      Data | OnGpu,
      (readonly number[])?,
    ];
    this.type = type;
    this.dims = checkSpec({ dtype: type, shape: dims }).shape.slice();
    this.size = dims.reduce((product, extent) => product * extent, 1);
    if (!ArrayBuffer.isView(data) && "buffer" in data) {
      this.onGpu = data;
      this.dataLocation = "gpu-buffer";
      return;
    }
    const elements = ArrayBuffer.isView(data) ? data : fromList(type, data);
    specOf({ data: elements, shape: dims, dtype: type });
    this.cpuData =
      elements instanceof Uint8ClampedArray
        ? new Uint8Array(elements.buffer as ArrayBuffer, elements.byteOffset, elements.length)
        : asElements(type, elements);
    this.dataLocation = "cpu";
  }

  /** Libraries make their inputs with onnxruntime-common's own class, and those serve as well. */
  static [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === "object" && value !== null && "dataLocation" in value && "getData" in value;
  }

  static fromGpuBuffer(
    buffer: GPUBuffer,
    { dims, dataType = "float32", download, dispose }: GpuBufferOptions,
  ): Tensor {
    return new Tensor(dataType, { buffer, download, dispose }, dims);
  }

  get location(): DataLocation {
    return this.dataLocation;
  }

  get data(): TypedArray {
    this.checkLive();
    if (!this.cpuData) throw new InvalidArgument("the tensor is on the GPU: use `await tensor.getData()`");
    return this.cpuData;
  }

  get gpuBuffer(): GPUBuffer {
    this.checkLive();
    if (!this.onGpu) throw new InvalidArgument("the tensor is on the CPU, and has no GPUBuffer");
    return this.onGpu.buffer;
  }

  /** Moves it to the CPU. With `releaseData`, its buffer is freed. */
  async getData(releaseData = false): Promise<TypedArray> {
    this.checkLive();
    if (!this.cpuData) {
      if (!this.onGpu?.download) throw new InvalidArgument("the tensor was made with no `download` function");
      this.cpuData = asElements(this.type, await this.onGpu.download());
      this.dataLocation = "cpu";
    }
    if (releaseData) this.releaseBuffer();
    return this.cpuData;
  }

  reshape(dims: readonly number[]): Tensor {
    if (this.cpuData) return new Tensor(this.type, this.cpuData, dims);
    const reshaped = Tensor.fromGpuBuffer(this.gpuBuffer, {
      dims,
      dataType: this.type,
      download: this.onGpu?.download,
    });
    if (reshaped.size !== this.size)
      throw new InvalidArgument(`dims is [${dims.join(", ")}], but the tensor has ${this.size} elements`);
    return reshaped;
  }

  dispose(): void {
    this.releaseBuffer();
    this.cpuData = undefined;
    this.dataLocation = "none";
  }

  private releaseBuffer(): void {
    this.onGpu?.dispose?.();
    this.onGpu = undefined;
  }

  private checkLive(): void {
    if (this.dataLocation === "none") throw new InvalidArgument("the tensor was disposed of");
  }
}

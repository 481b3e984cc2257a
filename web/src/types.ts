import { InvalidArgument } from "./errors.js";

// A typed array's default dtype is the first here that has it.
const arrays = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
};

export type DType = keyof typeof arrays;
export type TypedArray = InstanceType<(typeof arrays)[DType]>;

export interface TensorSpec {
  readonly dtype: DType;
  readonly shape: readonly number[];
}

/** Dense, row-major elements. Without `dtype`, the array's type gives it; with it, a `Uint8Array` gives the bytes. */
export interface HostTensor<Data = ArrayBufferView> {
  readonly data: Data;
  readonly shape: readonly number[];
  readonly dtype?: DType;
}

export type Attribute = number | bigint | boolean | string | readonly (number | bigint)[];
export type Attributes = Readonly<Record<string, Attribute | undefined>>;

const maxRank = 32;

/** For callers without types. `Array.isArray` would turn a checked type into `any[]`. */
export function isList(value: unknown): boolean {
  return Array.isArray(value);
}

export function checkSpec(spec: TensorSpec): TensorSpec {
  const { dtype, shape } = { ...spec };
  if (!Object.hasOwn(arrays, dtype)) {
    throw new InvalidArgument(`dtype is '${dtype}', but must be one of ${Object.keys(arrays).join(", ")}`);
  }
  const isExtent = (extent: number): boolean => Number.isSafeInteger(extent) && extent >= 0;
  if (!isList(shape) || shape.length > maxRank || !shape.every(isExtent)) {
    throw new InvalidArgument(
      `shape is [${String(shape)}], but must list at most ${maxRank} whole numbers, none negative`,
    );
  }
  return { dtype, shape: Object.freeze([...shape]) };
}

export function byteLength({ dtype, shape }: TensorSpec): number {
  return shape.reduce((bytes, extent) => bytes * extent, arrays[dtype].BYTES_PER_ELEMENT);
}

export function roundUp(value: number, step: number): number {
  return Math.ceil(value / step) * step;
}

export function bytesOf(data: ArrayBufferView): Uint8Array {
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

export function arrayType(dtype: DType): (typeof arrays)[DType] {
  return arrays[dtype];
}

export function elementsOf(buffer: ArrayBuffer, dtype: DType): TypedArray {
  return new arrays[dtype](buffer);
}

export function defaultDtype(data: ArrayBufferView): DType {
  const type = Object.prototype.toString.call(data).slice("[object ".length, -1);
  if (type === "Float16Array") return "float16";
  if (type === "Uint8ClampedArray") return "uint8";
  const found = Object.entries(arrays).find(([, array]) => array.name === type);
  if (!found) throw new InvalidArgument(`data is a ${type}, so it needs a dtype`);
  return found[0] as DType;
}

/** Bytes may stand for any dtype, and an array for the dtypes that it holds. */
function checkHolds(data: ArrayBufferView, dtype: DType): void {
  if (
    data instanceof DataView ||
    [dtype, "uint8"].includes(defaultDtype(data)) ||
    data instanceof arrays[dtype]
  )
    return;
  throw new InvalidArgument(`data holds ${defaultDtype(data)}, but the dtype is ${dtype}`);
}

export function specOf(tensor: HostTensor): TensorSpec {
  if (tensor instanceof Promise)
    throw new InvalidArgument("it is a Promise: put `await` before the call that makes it");
  if (!ArrayBuffer.isView((tensor as HostTensor | undefined)?.data)) {
    throw new InvalidArgument("a tensor must be {data, shape}, with a typed array as data");
  }
  const spec = checkSpec({ dtype: tensor.dtype ?? defaultDtype(tensor.data), shape: tensor.shape });
  checkHolds(tensor.data, spec.dtype);
  if (tensor.data.byteLength !== byteLength(spec)) {
    throw new InvalidArgument(
      `data has ${tensor.data.byteLength} bytes, but ${spec.dtype} [${spec.shape.join(", ")}] has ${byteLength(spec)}`,
    );
  }
  return spec;
}

/** A tensor that the host reads, as an attribute. */
export function numbersOf(tensor: HostTensor): Attribute {
  const { dtype, shape } = specOf(tensor);
  const elements = elementsOf(bytesOf(tensor.data).slice().buffer, dtype);
  const numbers = Array.from(elements as ArrayLike<number | bigint>, (element) => {
    if (dtype === "float16") return fromFloat16(Number(element));
    return dtype === "bfloat16" ? new Float32Array(Uint32Array.of(Number(element) << 16).buffer)[0] : element;
  });
  return shape.length === 0 ? numbers[0] : numbers;
}

function fromFloat16(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const special = fraction === 0 ? Infinity : NaN;
  const size =
    exponent === 31 ? special : (fraction + (exponent > 0 ? 1024 : 0)) * 2 ** (Math.max(exponent, 1) - 25);
  return bits >> 15 ? -size : size;
}

/** Runs `work`, and puts `name` before the message of a refusal. */
export function naming<Result>(name: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof InvalidArgument ? new InvalidArgument(`${name}: ${error.message}`) : error;
  }
}

/// <reference types="@webgpu/types" preserve="true" />
export type { Progress } from "./commands.js";
export { type CallOptions, Device, type DeviceOptions, Prepared, Tensor } from "./device.js";
export { DeviceError, InvalidArgument, Unsupported, WgopsError } from "./errors.js";
export { biasAdd, resize, type ResizeOptions, tile, transpose, where } from "./functions.js";
export { type GenerateOptions, Generator, type GeneratorOptions } from "./generator.js";
export { getKernel, type Kernel } from "./kernel.js";
export {
  type Graph,
  type GraphNode,
  Model,
  type ModelInfo,
  type ModelOptions,
  type ValueInfo,
} from "./model.js";
export type { LoadOptions, OnnxSource } from "./onnx.js";
export { operators } from "./planner.js";
export type { Attribute, Attributes, DType, HostTensor, TensorSpec, TypedArray } from "./types.js";

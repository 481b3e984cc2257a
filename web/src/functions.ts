// The typed functions: each is one call by name.
import { checkTensor, type Tensor } from "./device.js";
import { type Attributes, naming } from "./types.js";

/** ONNX's attributes, in camel case. Give `sizes` or `scales`. */
export interface ResizeOptions {
  sizes?: readonly number[];
  scales?: readonly number[];
  axes?: readonly number[];
  mode?: "nearest" | "linear" | "cubic";
  antialias?: boolean;
  coordinateTransformationMode?:
    | "half_pixel"
    | "half_pixel_symmetric"
    | "pytorch_half_pixel"
    | "align_corners"
    | "asymmetric"
    | "tf_crop_and_resize";
  nearestMode?: "round_prefer_floor" | "round_prefer_ceil" | "floor" | "ceil";
  keepAspectRatioPolicy?: "stretch" | "not_larger" | "not_smaller";
  cubicCoeffA?: number;
  excludeOutside?: boolean;
  extrapolationValue?: number;
  roi?: readonly number[];
}

async function call(op: string, inputs: readonly Tensor[], attributes: Attributes = {}): Promise<Tensor> {
  naming(`${op}: input 0`, () => checkTensor(inputs[0]));
  return (await inputs[0].device.call(op, inputs, attributes))[0];
}

/** `x + bias + skip`, with `bias` along the last axis. */
export function biasAdd(x: Tensor, bias: Tensor, skip: Tensor): Promise<Tensor> {
  return call("BiasAdd", [x, bias, skip]);
}

export async function resize(x: Tensor, options: ResizeOptions): Promise<Tensor> {
  const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  const attributes = Object.entries({ ...options }).map(([name, value]) => [snakeCase(name), value] as const);
  return call("Resize", [x], Object.fromEntries(attributes));
}

export function tile(x: Tensor, repeats: readonly number[]): Promise<Tensor> {
  return call("Tile", [x], { repeats });
}

/** Without `perm`, the axes are reversed. */
export function transpose(x: Tensor, perm?: readonly number[]): Promise<Tensor> {
  return call("Transpose", [x], { perm });
}

export function where(condition: Tensor, x: Tensor, y: Tensor): Promise<Tensor> {
  return call("Where", [condition, x, y]);
}

// The form for a model's open dimensions, and made-up inputs of those shapes.
import type { HostTensor, Model, ValueInfo } from "../src/index.js";
import { byteLength } from "../src/types.js";
import { element } from "./dom.js";

const maxInputBytes = 1 << 30;

export function typeText({ dtype, shape }: ValueInfo): string {
  return `${dtype ?? "?"}${shape ? ` [${shape.map((extent) => (extent === "" ? "?" : extent)).join(", ")}]` : ""}`;
}

/** Floats are random, from -1 to 1. Integers are 1, which suits a token and a mask. */
function madeUp(name: string, { dtype }: ValueInfo, shape: number[]): HostTensor {
  if (!dtype) throw new Error(`Input '${name}' has a type that wgops lacks.`);
  const bytes = byteLength({ dtype, shape });
  if (bytes > maxInputBytes)
    throw new Error(`Input '${name}' would have ${bytes} bytes: the page makes at most 1 GiB.`);
  const data = new Uint8Array(bytes);
  if (dtype === "float32" || dtype === "float64") {
    const floats = new (dtype === "float32" ? Float32Array : Float64Array)(data.buffer);
    for (let i = 0; i < floats.length; i++) floats[i] = 2 * Math.random() - 1;
  } else {
    // In 16-bit floats, these are numbers near 1 of either sign.
    const size = byteLength({ dtype, shape: [] });
    const half = dtype.endsWith("float16");
    for (let i = 0; i < bytes; i += size)
      data.set(half ? [Math.random() * 256, Math.random() < 0.5 ? 0x3b : 0xbb] : [1], i);
  }
  return { dtype, shape, data };
}

export class InputForm {
  readonly labels: HTMLElement[] = [];
  private readonly fields = new Map<string, HTMLInputElement>();
  private readonly inputs: ValueInfo[];

  constructor(private readonly model: Model) {
    this.inputs = model.info.inputs.filter(({ name }) => model.inputs.includes(name));
    for (const { name, shape } of this.inputs) {
      if (model.hostInputs.includes(name)) this.addField(`values of ${name}`, "1");
      else if (!shape) this.addField(`shape of ${name}`, "1, 64");
      else
        shape.forEach(
          (extent, axis) =>
            typeof extent === "string" &&
            this.addField(extent || `${name}[${axis}]`, axis === 0 ? "1" : "64"),
        );
    }
  }

  read(): { tensors: Record<string, HostTensor>; hostValues: Record<string, number[]> } {
    const onHost = ({ name }: ValueInfo): boolean => this.model.hostInputs.includes(name);
    const tensors = this.inputs
      .filter((input) => !onHost(input))
      .map((input) => {
        const { name } = input;
        const shape = input.shape?.flatMap((extent, axis) =>
          typeof extent === "number" ? extent : this.extents(extent || `${name}[${axis}]`),
        );
        return [name, madeUp(name, input, shape ?? this.extents(`shape of ${name}`))] as const;
      });
    const values = this.inputs
      .filter(onHost)
      .map(({ name }) => [name, this.numbers(`values of ${name}`)] as const);
    return { tensors: Object.fromEntries(tensors), hostValues: Object.fromEntries(values) };
  }

  private addField(label: string, value: string): void {
    if (this.fields.has(label)) return;
    const field = Object.assign(element("input"), { value, size: 7 });
    this.fields.set(label, field);
    this.labels.push(element("label", `${label} `, field));
  }

  private numbers(label: string): number[] {
    const text = this.fields.get(label)?.value ?? "";
    const numbers = text.split(",").map((word) => (word.trim() === "" ? NaN : Number(word)));
    if (numbers.some(Number.isNaN))
      throw new Error(`${label} is '${text}', but must be a number, or several with commas.`);
    return numbers;
  }

  private extents(label: string): number[] {
    const extents = this.numbers(label);
    if (!extents.every((extent) => Number.isSafeInteger(extent) && extent >= 0))
      throw new Error(`${label} is ${extents.join(", ")}, but must be whole, and 0 or more.`);
    return extents;
  }
}

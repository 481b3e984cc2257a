// Operators as functions from named arrays to named arrays.
import type { Bridge } from "./bridge.js";
import { checkDevice, type Device, type Tensor } from "./device.js";
import { InvalidArgument } from "./errors.js";
import { loadPlanner } from "./planner.js";
import { openShared, shared } from "./shared.js";
import {
  type Attributes,
  bytesOf,
  checkSpec,
  type HostTensor,
  naming,
  specOf,
  type TensorSpec,
  type TypedArray,
} from "./types.js";

export type Kernel = (
  inputs: Readonly<Record<string, HostTensor>>,
  options?: { attrs?: Attributes; outputs?: Readonly<Record<string, TensorSpec>> },
) => Promise<Record<string, Required<HostTensor<TypedArray>>>>;

/** In the operator's order. One that is not declared, before one that is, leaves a gap. */
function orderOutputs(
  planner: Bridge,
  op: string,
  declared: Readonly<Record<string, TensorSpec>>,
): (TensorSpec | undefined)[] {
  const names = Object.keys(declared);
  const specs: (TensorSpec | undefined)[] = [];
  (planner.ask("outputs", { op, names }) as number[]).forEach((position, i) => {
    if (specs[position]) throw new InvalidArgument(`${op}: output ${names[i]} is declared twice`);
    specs[position] = naming(`${op}: ${names[i]}`, () => checkSpec(declared[names[i]]));
  });
  return [...specs];
}

function checkDeclared(name: string, declared: TensorSpec | undefined, result: TensorSpec): void {
  const text = ({ dtype, shape }: TensorSpec): string => `${dtype}[${shape.join(", ")}]`;
  if (declared && text(declared) !== text(result))
    throw new InvalidArgument(`${name} is declared as ${text(declared)}, but the result is ${text(result)}`);
}

/** `id` is `Transpose`, `ai.onnx.Transpose` or `webgpu-kernels/ai.onnx.Transpose`. */
export async function getKernel(id: string, options: { device?: Device } = {}): Promise<Kernel> {
  const planner = await loadPlanner();
  const op = planner.ask("operator", { op: String(id).replace(/^webgpu-kernels\//, "") }) as string;
  if (options.device) checkDevice(options.device);
  else await openShared();

  return async (inputs, { attrs = {}, outputs: declared = {} } = {}) => {
    // With no wait, so that the data is taken during the call.
    const device = options.device ?? shared ?? (await openShared());
    const { onDevice, onHost } = planner.ask("match", {
      op,
      names: Object.keys({ ...inputs }),
    }) as {
      onDevice: (string | null)[];
      onHost: string[];
    };
    const specs = onHost.map((name) => naming(`${op}: ${name}`, () => specOf(inputs[name])));
    const fromInputs = planner.lend(
      onHost.map((name) => bytesOf(inputs[name].data)),
      (places) =>
        planner.ask("attributes", {
          op,
          operands: onHost.map((name, i) => ({ name, ...specs[i], ...places[i] })),
        }),
    ) as Attributes;

    const wanted = orderOutputs(planner, op, { ...declared });

    const tensors: Tensor[] = [];
    try {
      for (const name of onDevice) {
        const given =
          name === null ? { data: new Uint8Array(), shape: [0], dtype: tensors[0].dtype } : inputs[name];
        tensors.push(naming(`${op}: ${name}`, () => device.startUpload(given)));
      }
      const operands = [...tensors];
      const attributes = { ...attrs, ...fromInputs };
      let outputs: Tensor[];
      if (wanted.every((spec) => spec !== undefined)) {
        // The call checks them, and may take sizes or a dtype from them.
        for (const spec of wanted) tensors.push(await device.empty(spec));
        outputs = await device.call(op, operands, attributes, { outputs: tensors.slice(operands.length) });
      } else {
        outputs = await device.call(op, operands, { num_outputs: wanted.length, ...attributes });
      }
      tensors.push(...outputs);
      const results: Awaited<ReturnType<Kernel>> = {};
      for (const [position, output] of outputs.entries()) {
        const names = planner.ask("names", { op, position }) as string[];
        checkDeclared(`${op}: ${names[0]}`, wanted[position], output);
        const result = { data: await output.download(), shape: [...output.shape], dtype: output.dtype };
        for (const name of names) results[name] = result;
      }
      return results;
    } finally {
      for (const tensor of tensors) tensor.dispose();
    }
  };
}

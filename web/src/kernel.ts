// Operators as functions from named arrays to named arrays.
import { checkDevice, Device } from "./device.js";
import { loadPlanner } from "./planner.js";
import type { Tensor } from "./tensor.js";
import { type Attributes, bytesOf, type HostTensor, naming, specOf, type TypedArray } from "./types.js";

export type Kernel = (
  inputs: Readonly<Record<string, HostTensor>>,
  options?: { attrs?: Attributes },
) => Promise<Record<string, Required<HostTensor<TypedArray>>>>;

let opening: Promise<Device> | undefined;
let shared: Device | undefined;

/** A device that failed to open, or is lost, is asked for anew. */
function openShared(): Promise<Device> {
  const forget = (): void => {
    opening = shared = undefined;
  };
  if (!opening) {
    opening = Device.open();
    opening.then((device) => (shared = device).gpuDevice.lost).then(forget, forget);
  }
  return opening;
}

/** `id` is `Transpose`, `ai.onnx.Transpose` or `webgpu-kernels/ai.onnx.Transpose`. */
export async function getKernel(id: string, options: { device?: Device } = {}): Promise<Kernel> {
  const planner = await loadPlanner();
  const operator = planner.ask("operator", { op: String(id).replace(/^webgpu-kernels\//, "") }) as {
    id: string;
    output: string;
    alias: string;
    repeats: boolean;
  };
  const outputNames = (position: number): string[] =>
    operator.repeats ? [`${operator.output}_${position}`] : [operator.output, operator.alias].filter(Boolean);
  if (options.device) checkDevice(options.device);
  else await openShared();

  return async (inputs, { attrs = {} } = {}) => {
    // With no wait, so that the data is taken during the call.
    const device = options.device ?? shared ?? (await openShared());
    const { onDevice, onHost } = planner.ask("match", {
      op: operator.id,
      names: Object.keys({ ...inputs }),
    }) as {
      onDevice: string[];
      onHost: string[];
    };
    const specs = onHost.map((name) => naming(`${operator.id}: ${name}`, () => specOf(inputs[name])));
    const fromInputs = planner.lend(
      onHost.map((name) => bytesOf(inputs[name].data)),
      (places) =>
        planner.ask("attributes", {
          op: operator.id,
          operands: onHost.map((name, i) => ({ name, ...specs[i], ...places[i] })),
        }),
    ) as Attributes;

    const tensors: Tensor[] = [];
    try {
      for (const name of onDevice)
        tensors.push(naming(`${operator.id}: ${name}`, () => device.startUpload(inputs[name])));
      const outputs = await device.call(operator.id, tensors, { ...attrs, ...fromInputs });
      tensors.push(...outputs);
      const results: Awaited<ReturnType<Kernel>> = {};
      for (const [position, output] of outputs.entries()) {
        const result = { data: await output.download(), shape: [...output.shape], dtype: output.dtype };
        for (const name of outputNames(position)) results[name] = result;
      }
      return results;
    } finally {
      for (const tensor of tensors) tensor.dispose();
    }
  };
}

// `wgops/ort`: the part of onnxruntime-web that inference code uses. Options that mean nothing here are ignored.
/// <reference types="@webgpu/types" preserve="true" />
import { Device, type Tensor as DeviceTensor } from "./device.js";
import { InvalidArgument } from "./errors.js";
import { Model, type ValueInfo } from "./model.js";
import type { OnnxSource } from "./onnx.js";
import { asElements, type DataLocation, Tensor } from "./ort_tensor.js";
import { openShared } from "./shared.js";
import { bytesOf, type DType, type HostTensor, isList, naming } from "./types.js";

export { type DataLocation, Tensor };

export interface SessionOptions {
  /** For all outputs, or by name. The default is `cpu`. */
  preferredOutputLocation?: DataLocation | Readonly<Record<string, DataLocation>>;
  externalData?: readonly (string | { path: string; data: OnnxSource })[];
  [ignored: string]: unknown;
}

export interface ValueMetadata {
  name: string;
  isTensor: true;
  type: DType | null;
  shape: readonly (number | string)[];
}

/** Names, or by name a tensor to fill. */
export type Fetches = readonly string[] | Readonly<Record<string, Tensor | null>>;

let chosen: { gpuDevice: GPUDevice | Promise<GPUDevice>; device: Promise<Device> } | undefined;
let inUse: GPUDevice | undefined;

async function openDevice(): Promise<Device> {
  const device = await (chosen?.device ?? openShared());
  inUse = device.gpuDevice;
  return device;
}

export const env = {
  logLevel: "warning",
  debug: false,
  trace: false,
  versions: {} as Record<string, string>,
  wasm: {} as Record<string, unknown>,
  webgl: {} as Record<string, unknown>,
  webgpu: {
    powerPreference: "high-performance",
    profiling: {} as Record<string, unknown>,
    /** The sessions' device, or until there is one a promise of it. Set it to give your own. */
    get device(): GPUDevice | Promise<GPUDevice> {
      return chosen?.gpuDevice ?? inUse ?? openDevice().then(({ gpuDevice }) => gpuDevice);
    },
    set device(gpuDevice: GPUDevice | Promise<GPUDevice>) {
      chosen = { gpuDevice, device: Promise.resolve(gpuDevice).then((device) => Device.open({ device })) };
    },
  },
};

function metadataOf({ name, dtype, shape }: ValueInfo): ValueMetadata {
  return { name, isTensor: true, type: dtype, shape: shape ?? [] };
}

export class InferenceSession {
  readonly inputMetadata: readonly ValueMetadata[];
  readonly outputMetadata: readonly ValueMetadata[];
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];

  private constructor(
    private readonly model: Model,
    private readonly locations: SessionOptions["preferredOutputLocation"],
  ) {
    this.inputMetadata = model.info.inputs.filter(({ hasDefault }) => !hasDefault).map(metadataOf);
    this.outputMetadata = model.info.outputs.map(metadataOf);
    this.inputNames = this.inputMetadata.map(({ name }) => name);
    this.outputNames = model.outputs;
  }

  static create(source: OnnxSource, options?: SessionOptions): Promise<InferenceSession>;
  static create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: SessionOptions,
  ): Promise<InferenceSession>;
  static async create(
    source: OnnxSource,
    ...rest: (number | SessionOptions | undefined)[]
  ): Promise<InferenceSession> {
    const [offset, length] = rest.filter((item) => typeof item === "number");
    const { externalData = [], preferredOutputLocation } =
      rest.find((item) => typeof item === "object") ?? {};
    const files = externalData.map((file) =>
      typeof file === "string" ? [file, file] : [file.path.replace(/^\.\//, ""), file.data],
    );
    const model = await Model.load(
      offset === undefined ? source : new Uint8Array(source as ArrayBuffer, offset, length),
      {
        device: await openDevice(),
        externalData: Object.fromEntries(files) as Record<string, OnnxSource>,
        // onnxruntime-web keeps nothing, so its users expect a changed file to be seen.
        cache: false,
      },
    );
    return new InferenceSession(model, preferredOutputLocation);
  }

  async run(
    feeds: Readonly<Record<string, Tensor>>,
    fetches?: Fetches | Readonly<Record<string, unknown>>,
  ): Promise<Record<string, Tensor>> {
    const wanted = this.wanted(fetches ?? {});
    const owned: DeviceTensor[] = [];
    try {
      const inputs = Object.entries({ ...feeds }).map(
        ([name, feed]) => [name, naming(`input '${name}'`, () => this.operand(feed, owned))] as const,
      );
      const results = await this.model.run(Object.fromEntries(inputs));
      const kept = (name: string): boolean =>
        wanted.get(name) === null && this.locationOf(name) === "gpu-buffer";
      owned.push(...this.outputNames.filter((name) => !kept(name)).map((name) => results[name]));
      const outputs = [...wanted].map(async ([name, given]) => {
        const result = results[name];
        if (given) return [name, await this.fill(name, given, result, owned)];
        const onGpu = {
          buffer: result.buffer,
          tensor: result,
          download: () => result.download(),
          dispose: () => result.dispose(),
        };
        const { dtype, shape } = result;
        return [
          name,
          kept(name)
            ? new Tensor(dtype, onGpu, shape)
            : new Tensor(dtype, asElements(dtype, await result.download()), shape),
        ];
      });
      return Object.fromEntries(await Promise.all(outputs)) as Record<string, Tensor>;
    } finally {
      for (const tensor of owned) tensor.dispose();
    }
  }

  release(): Promise<void> {
    return this.model.dispose();
  }

  startProfiling(): void {}
  endProfiling(): void {}

  private locationOf(name: string): DataLocation | undefined {
    return typeof this.locations === "object" ? this.locations[name] : this.locations;
  }

  /** An object that names no output is the run's options. */
  private wanted(fetches: object): Map<string, Tensor | null> {
    const entries = isList(fetches)
      ? (fetches as string[]).map((name) => [name, null] as const)
      : (Object.entries(fetches) as [string, Tensor | null][]).filter(([name]) =>
          this.outputNames.includes(name),
        );
    for (const [name] of entries) {
      if (!this.outputNames.includes(name))
        throw new InvalidArgument(`the model has no output '${name}'; it has ${this.outputNames.join(", ")}`);
    }
    return new Map(entries.length > 0 ? entries : this.outputNames.map((name) => [name, null]));
  }

  private operand(feed: Tensor, owned: DeviceTensor[]): DeviceTensor | HostTensor {
    if (!(feed instanceof Tensor))
      throw new InvalidArgument("it is no Tensor: make one with `new Tensor(type, data, dims)`");
    if (feed.location !== "gpu-buffer") return { data: feed.data, shape: feed.dims, dtype: feed.type };
    const own = feed.onGpu?.tensor;
    if (own?.shape.join() === feed.dims.join()) return own;
    return owned[
      owned.push(this.model.device.view(feed.gpuBuffer, { dtype: feed.type, shape: feed.dims })) - 1
    ];
  }

  private async fill(
    name: string,
    given: Tensor,
    result: DeviceTensor,
    owned: DeviceTensor[],
  ): Promise<Tensor> {
    const [has, gets] = [
      `${given.type}[${given.dims.join(", ")}]`,
      `${result.dtype}[${result.shape.join(", ")}]`,
    ];
    if (has !== gets) throw new InvalidArgument(`output '${name}' is ${has}, but gets ${gets}`);
    const target = this.operand(given, owned);
    if ("data" in target) bytesOf(target.data).set(bytesOf(await result.download()));
    else await this.model.device.call("Identity", [result], {}, { outputs: [target] });
    return given;
  }
}

export default { InferenceSession, Tensor, env };

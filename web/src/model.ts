import type { Bytes, Resources } from "./commands.js";
import { Handle } from "./context.js";
import { type Callee, type CallOptions, checkDevice, type Device, type Prepared, Tensor } from "./device.js";
import { InvalidArgument } from "./errors.js";
import { type LoadOptions, loadOnnx, type OnnxSource } from "./onnx.js";
import {
  type Attribute,
  type Attributes,
  bytesOf,
  type DType,
  type HostTensor,
  naming,
  numbersOf,
  specOf,
} from "./types.js";

/** As the runtime's `kMaxLocalBytes`: it reads no larger constant, unless that is float64. */
const maxLocalBytes = 64 << 10;

export interface GraphNode {
  op: string;
  /** In ONNX's order. An empty name leaves an optional one out. */
  inputs: readonly string[];
  outputs: readonly string[];
  attrs?: Attributes;
  name?: string;
}

/** Operators joined by the names of their tensors, as in ONNX. */
export interface Graph {
  /** A string in a shape stands for the same extent wherever it appears. Without `shape`, any will do. */
  inputs: Readonly<Record<string, { dtype: DType; shape?: readonly (number | string)[] }>>;
  constants?: Readonly<Record<string, HostTensor>>;
  /** Each after those that it reads. */
  nodes: readonly GraphNode[];
  outputs: readonly string[];
}

/** An input or an output. A string in `shape` is a symbol, and null is whatever the model does not declare. */
export interface ValueInfo {
  name: string;
  dtype: DType | null;
  shape: (number | string)[] | null;
  hasDefault: boolean;
}

/** What a model takes, gives and needs. */
export interface ModelInfo {
  inputs: ValueInfo[];
  outputs: ValueInfo[];
  opsets: Record<string, number>;
  weightBytes: number;
  /** How many nodes there are of each. */
  operators: Record<string, number>;
  notices: string[];
}

export interface ModelOptions extends LoadOptions {
  /** Any of the graph's tensors, inner ones too. Only these are computed. */
  outputs?: readonly string[];
  /** A run whose Loops take more trips in all is refused. The default is 100,000. */
  maxLoopTrips?: number;
}

type NamedTensors = Readonly<Record<string, Tensor | HostTensor>>;

type ValueReply = Omit<ValueInfo, "hasDefault"> & { has_default: boolean };

interface ModelReply {
  id: number;
  keepsSources: boolean;
  info: Pick<ModelInfo, "opsets" | "operators" | "notices"> & {
    inputs: ValueReply[];
    outputs: ValueReply[];
    weight_bytes: number;
  };
  inputs: string[];
  hostInputs: string[];
  outputs: string[];
}

/** A graph that the runtime holds. */
class Built {
  constructor(
    readonly reply: ModelReply,
    readonly sources: Bytes[],
    readonly ready: Promise<unknown> = Promise.resolve(),
  ) {}
}

function build(device: Device, graph: Graph): Built {
  if (!graph) throw new InvalidArgument("the graph is missing");
  const sources: Bytes[] = [];
  const constants = Object.entries(graph.constants ?? {}).map(([name, tensor]) => {
    const spec = naming(`constant '${name}'`, () => specOf(tensor));
    const bytes = bytesOf(tensor.data);
    return bytes.length <= maxLocalBytes || spec.dtype === "float64"
      ? { described: { name, ...spec }, bytes }
      : { described: { name, ...spec, source: sources.push(bytes.slice()) - 1 }, bytes: new Uint8Array() };
  });
  const { inputs, nodes, outputs } = graph;
  const { value, done } = device.context.planner.lend(
    constants.map(({ bytes }) => bytes),
    (places) => {
      const placed = constants.map(({ described }, i) => ({ ...described, ...places[i] }));
      return device.context.start<ModelReply>(
        "buildModel",
        { inputs, constants: placed, nodes, outputs },
        { sources },
      );
    },
  );
  return new Built(value, value.keepsSources ? sources : [], done);
}

function infoOf({
  inputs,
  outputs,
  opsets,
  weight_bytes,
  operators,
  notices,
}: ModelReply["info"]): ModelInfo {
  const valueOf = ({ has_default, ...value }: ValueReply): ValueInfo => ({
    ...value,
    hasDefault: has_default,
  });
  return {
    inputs: inputs.map(valueOf),
    outputs: outputs.map(valueOf),
    opsets,
    weightBytes: weight_bytes,
    operators,
    notices,
  };
}

/** A graph on a device, which runs it fused. */
export class Model {
  readonly device: Device;
  readonly info: ModelInfo;
  /** Those that a run needs. It may also be given those of `info.inputs` that have a default. */
  readonly inputs: readonly string[];
  /** The inputs whose values planning needs, such as a Reshape's `shape`. A Tensor for one is read back first. */
  readonly hostInputs: readonly string[];
  readonly outputs: readonly string[];
  private readonly handle: Handle;
  private readonly ready: Promise<unknown>;
  private resources: Resources;

  /** Throws Unsupported, listing them all, if the graph has operators that wgops lacks. */
  constructor(device: Device, graph: Graph) {
    checkDevice(device);
    const { reply, sources, ready } = graph instanceof Built ? graph : build(device, graph);
    this.device = device;
    this.handle = new Handle(device.context, reply.id);
    this.ready = ready;
    this.resources = { sources };
    this.info = infoOf(reply.info);
    this.inputs = reply.inputs;
    this.hostInputs = reply.hostInputs;
    this.outputs = reply.outputs;
  }

  /** Reads an `.onnx` file, and its external data. */
  static async load(source: OnnxSource, options: ModelOptions = {}): Promise<Model> {
    const { outputs, maxLoopTrips, onProgress } = options;
    const { device, reply, sources } = await loadOnnx<ModelReply>("loadModel", source, options, {
      outputs,
      maxLoopTrips,
    });
    const model = new Model(device, new Built(reply, sources) as unknown as Graph);
    // The first run at a shape compiles too.
    model.resources.onProgress = (progress) =>
      progress.step === "compiling shaders" && onProgress?.(progress);
    return model;
  }

  /** Inputs are Tensors or host arrays. Plans are cached by the inputs' shapes and the host's values. */
  async run(
    inputs: NamedTensors,
    hostValues: Attributes = {},
    options: CallOptions = {},
  ): Promise<Record<string, Tensor>> {
    const outputs = await this.call(inputs, hostValues, (...call) =>
      this.device.run(...call, options, this.resources),
    );
    return Object.fromEntries(this.outputs.map((name, i) => [name, outputs[i]]));
  }

  /** Does everything but run it. The outputs are in the graph's order. */
  prepare(inputs: NamedTensors, hostValues: Attributes = {}, options: CallOptions = {}): Promise<Prepared> {
    return this.call(inputs, hostValues, (...call) => this.device.bind(...call, options, this.resources));
  }

  /** Frees the graph and its weights. Otherwise the garbage collector does. */
  async dispose(): Promise<void> {
    this.resources = {};
    this.handle.release();
    await this.device.context.flush();
  }

  private async call<Result>(
    given: NamedTensors,
    hostValues: Attributes,
    send: (callee: Callee, tensors: Tensor[], values: Attributes) => Promise<Result>,
  ): Promise<Result> {
    const values: Record<string, Attribute | undefined> = { ...hostValues };
    const tensors = new Map<string, Tensor>();
    const uploads: Tensor[] = [];
    let result: Promise<Result>;
    try {
      // Those that must be read back come last, so that arrays are taken before any wait.
      const readBack = ([name, input]: [string, unknown]): number =>
        Number(input instanceof Tensor && this.hostInputs.includes(name));
      for (const [name, input] of Object.entries({ ...given }).sort((a, b) => readBack(a) - readBack(b))) {
        const where = `the model: input '${name}'`;
        if (this.hostInputs.includes(name)) {
          const array =
            input instanceof Tensor
              ? { dtype: input.dtype, shape: input.shape, data: await input.download() }
              : input;
          values[name] = naming(where, () => numbersOf(array));
        } else if (input instanceof Tensor) {
          tensors.set(name, input);
        } else {
          uploads.push(naming(where, () => this.device.startUpload(input)));
          tensors.set(name, uploads[uploads.length - 1]);
        }
      }
      if (this.handle.released) throw new InvalidArgument("the model was disposed of");
      result = send({ model: this.handle.id, names: [...tensors.keys()] }, [...tensors.values()], values);
    } finally {
      for (const upload of uploads) upload.dispose();
    }
    return (await Promise.all([this.ready, result]))[1];
  }
}

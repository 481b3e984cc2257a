import { releaseAll } from "./buffers.js";
import { type CallOptions, checkDevice, type Device, type Prepared, type Tensor } from "./device.js";
import { InvalidArgument } from "./errors.js";
import type { Network } from "./programs.js";
import { type Attributes, bytesOf, type DType, type HostTensor, naming, specOf } from "./types.js";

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

type NamedTensors = Readonly<Record<string, Tensor>>;

/** A graph on a device, which runs it fused. */
export class Model {
  /** The inputs whose values planning needs, such as a Reshape's `shape`. Give these as `hostValues`. */
  readonly hostInputs: readonly string[];
  private readonly deviceInputs: readonly string[];
  private readonly outputs: readonly string[];
  private network: Network | undefined;

  /** Throws Unsupported, listing them all, if the graph has operators that wgops lacks. */
  constructor(
    private readonly device: Device,
    graph: Graph,
  ) {
    checkDevice(device);
    if (!graph) throw new InvalidArgument("the graph is missing");
    const { planner } = device.context;
    const given = Object.entries(graph.constants ?? {});
    const specs = given.map(([name, tensor]) => naming(`constant '${name}'`, () => specOf(tensor)));
    const { serial, inputs } = planner.lend(
      given.map(([, { data }]) => bytesOf(data)),
      (places) => {
        const constants = Object.fromEntries(given.map(([name], i) => [name, { ...specs[i], ...places[i] }]));
        return planner.ask("load", {
          inputs: graph.inputs,
          constants,
          nodes: graph.nodes,
          outputs: graph.outputs,
        });
      },
    ) as { serial: number; inputs: { name: string; onHost: boolean }[] };
    this.network = { serial, weights: new Map() };
    this.hostInputs = inputs.filter(({ onHost }) => onHost).map(({ name }) => name);
    this.deviceInputs = inputs.filter(({ onHost }) => !onHost).map(({ name }) => name);
    this.outputs = [...graph.outputs];
  }

  /** One submission. Plans are cached by the inputs' shapes and the host's values. */
  async run(
    inputs: NamedTensors,
    hostValues: Attributes = {},
    options: CallOptions = {},
  ): Promise<Record<string, Tensor>> {
    const { outputs } = await this.bind(inputs, hostValues, options, "run");
    return Object.fromEntries(this.outputs.map((name, i) => [name, outputs[i]]));
  }

  /** Does everything but run it. The outputs are in the graph's order. */
  prepare(inputs: NamedTensors, hostValues: Attributes = {}, options: CallOptions = {}): Promise<Prepared> {
    return this.bind(inputs, hostValues, options, "prepare");
  }

  /** Frees the graph and its weights, which the garbage collector cannot. */
  async dispose(): Promise<void> {
    const { network } = this;
    if (!network) return;
    this.network = undefined;
    const { queue, programs, planner } = this.device.context;
    await queue.inTurn(() => Promise.resolve()).catch(() => undefined);
    programs.forget(network);
    releaseAll(network.weights.values());
    planner.ask("unload", { network: network.serial });
  }

  private async bind(
    given: NamedTensors,
    attributes: Attributes,
    options: CallOptions,
    mode: "run" | "prepare",
  ): Promise<Prepared> {
    if (!this.network) throw new InvalidArgument("the model was disposed of");
    for (const name of Object.keys({ ...given })) {
      if (this.hostInputs.includes(name)) {
        throw new InvalidArgument(`the host reads input '${name}': give its numbers in hostValues`);
      }
      if (!this.deviceInputs.includes(name)) {
        throw new InvalidArgument(`the model has no input '${name}'; it has ${this.deviceInputs.join(", ")}`);
      }
    }
    const inputs = this.deviceInputs.map((name) => {
      if (!Object.hasOwn(given ?? {}, name)) throw new InvalidArgument(`input '${name}' is missing`);
      return given[name];
    });
    return this.device.bind(this.network, inputs, attributes, options, mode);
  }
}

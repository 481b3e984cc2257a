// Case files, through the same reader and CPU reference as the command line: see native/cases.cpp.
import { Bridge, type Place } from "../src/bridge.js";
import type {
  Attributes,
  CallOptions,
  Device,
  Graph,
  HostTensor,
  Prepared,
  Tensor,
  TensorSpec,
} from "../src/index.js";
import { Model } from "../src/index.js";
import { bytesOf } from "../src/types.js";
import { fetchOwn } from "./dom.js";

const maxFileBytes = 64 << 20;

export interface CaseName {
  op: string;
  name: string;
  /** The file gives expected values. */
  expects: boolean;
}

type Given = { name: string; spec: TensorSpec; bytes: Place }[];

interface Outline {
  attrs?: Attributes;
  variant?: string;
  tunables?: Record<string, number>;
  graph?: Pick<Graph, "nodes">;
}

/** JavaScript's numbers would round an int64 such as a Slice's end. */
function keepIntegers(_: string, value: unknown, context?: { source?: string }): unknown {
  const source = context?.source ?? "";
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
    ? BigInt(source)
    : value;
}

/** One case's data, and its operator or graph on a device. */
export class OpenCase {
  private readonly owned: { dispose(): unknown }[] = [];
  private readonly model: Model | undefined;

  constructor(
    readonly device: Device,
    readonly op: string,
    private readonly outline: Outline,
    readonly inputs: [string, HostTensor][],
    constants: Graph["constants"],
    readonly outputs: TensorSpec[],
    outputNames: string[],
    private readonly compare: (output: number, data: ArrayBufferView) => string | null,
  ) {
    if (!outline.graph) return;
    const declared = inputs.map(([name, { dtype = "float32", shape }]) => [name, { dtype, shape }] as const);
    this.model = this.own(
      new Model(device, {
        inputs: Object.fromEntries(declared),
        constants,
        nodes: outline.graph.nodes,
        outputs: outputNames,
      }),
    );
  }

  own<Owned extends { dispose(): unknown }>(owned: Owned): Owned {
    this.owned.push(owned);
    return owned;
  }

  upload(): Promise<Tensor[]> {
    return Promise.all(this.inputs.map(async ([, tensor]) => this.own(await this.device.upload(tensor))));
  }

  async run(inputs: Tensor[], outputs: Tensor[]): Promise<void> {
    await (this.model?.run(this.named(inputs), {}, this.options(outputs)) ??
      this.device.call(this.op, inputs, this.outline.attrs, this.options(outputs)));
  }

  async prepare(inputs: Tensor[], outputs: Tensor[]): Promise<Prepared> {
    return this.ownCall(
      await (this.model?.prepare(this.named(inputs), {}, this.options(outputs)) ??
        this.device.prepare(this.op, inputs, this.outline.attrs, this.options(outputs))),
    );
  }

  /** The timer submits all that it records. */
  ownCall(call: Prepared): Prepared {
    this.own({ dispose: () => call.dispose({ submitted: true }) });
    return call;
  }

  /** Throws if an element is wrong. */
  async check(outputs: Tensor[]): Promise<void> {
    for (const [position, output] of outputs.entries()) {
      const mismatch = this.compare(position, await output.download());
      if (mismatch !== null) throw new Error(mismatch);
    }
  }

  async dispose(): Promise<void> {
    for (const owned of this.owned) await owned.dispose();
  }

  private named(inputs: Tensor[]): Record<string, Tensor> {
    return Object.fromEntries(this.inputs.map(([name], i) => [name, inputs[i]]));
  }

  private options(outputs: Tensor[]): CallOptions {
    return { outputs, kernel: { variant: this.outline.variant, tunables: this.outline.tunables } };
  }
}

/** Holds one file, and one open case of it, at a time. */
export class CaseReader {
  private constructor(private readonly module: Bridge) {}

  static async load(): Promise<CaseReader> {
    return new CaseReader(await Bridge.load(await (await fetchOwn("cases.wasm")).arrayBuffer()));
  }

  async read(file: File): Promise<CaseName[]> {
    if (file.size > maxFileBytes)
      throw new Error(`it has ${file.size} bytes, but a case file has at most 64 MiB`);
    const bytes = new Uint8Array(await file.arrayBuffer());
    return this.module.lend([bytes], ([text]) =>
      this.module.ask("read", { name: file.name, text }),
    ) as CaseName[];
  }

  /** A sampled case has noise for inputs, and some thousands of its elements are checked. */
  open(device: Device, position: number, sampled: boolean): OpenCase {
    const { module } = this;
    const opened = module.ask("open", { case: position, sampled }) as {
      outline: string;
      inputs: Given;
      constants: Given;
      outputs: TensorSpec[];
      outputNames: string[];
    };
    const take = (given: Given): [string, HostTensor][] =>
      given.map(({ name, spec, bytes }) => [name, { ...spec, data: module.bytes(bytes).slice() }]);
    const { op, cases } = JSON.parse(opened.outline, keepIntegers) as { op: string; cases: [Outline] };
    return new OpenCase(
      device,
      op,
      cases[0],
      take(opened.inputs),
      Object.fromEntries(take(opened.constants)),
      opened.outputs,
      opened.outputNames,
      (output, data) =>
        module.lend([bytesOf(data)], ([bytes]) => module.ask("check", { output, bytes })) as string | null,
    );
  }
}

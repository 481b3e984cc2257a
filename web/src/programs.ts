// From a request to a plan whose shaders are compiled and whose constants are on the GPU.
import type { Bridge } from "./bridge.js";
import { type Allocation, allReady, type Buffers, releaseAll } from "./buffers.js";
import { DeviceError, messageOf } from "./errors.js";
import { Lru } from "./lru.js";
import type { Dispatch, Plan } from "./planner.js";
import { bytesOf, roundUp } from "./types.js";

const computeStage = 4;
/** No device asks for more of a uniform or a storage binding. */
const bindingAlignment = 256;

/** A loaded graph. Its plans share the buffers of its weights. */
export interface Network {
  serial: number;
  weights: Map<number, Allocation>;
}

export interface Pipeline {
  handle: GPUComputePipeline;
  layout: GPUBindGroupLayout;
}

export interface Program {
  plan: Plan;
  /** The output is the first input under another shape, so nothing runs. */
  sharesInput: boolean;
  network: Network | undefined;
  pipelines: Pipeline[];
  constants: Allocation[];
  /** Every dispatch's parameters and table, at `offsets`. */
  tables: Allocation;
  offsets: { parameters: number; parametersSize: number; table: number }[];
}

export class Programs {
  private readonly pipelines = new Lru<Promise<Pipeline>>(256);
  private readonly programs = new Lru<Program>(512, (program) => {
    releaseAll([program.tables, ...program.constants]);
  });

  constructor(
    private readonly gpu: GPUDevice,
    private readonly planner: Bridge,
    private readonly buffers: Buffers,
  ) {}

  /** One request at a time. The program's buffers last until the next. */
  async get(request: string, network: Network | undefined): Promise<Program> {
    const known = this.programs.get(request);
    if (known) return known;

    // The plan's bytes lie in the planner, which other devices share: take them before waiting.
    const { plan, sharesInput } = this.planner.askText(request) as Pick<Program, "plan" | "sharesInput">;
    const held: Allocation[] = [];
    try {
      const { bytes, offsets } = this.gatherTables(plan);
      held.push(this.buffers.upload(bytes));
      // The GPU has them now, and the cache need not.
      for (const dispatch of plan.dispatches) dispatch.parameters = dispatch.table = [];
      for (const constant of plan.constants) held.push(this.uploadConstant(constant, network));
      const pipelines = await Promise.all(
        plan.dispatches.map((dispatch) => this.pipelineFor(plan.shaders[dispatch.shader], dispatch)),
      );
      await allReady(held);
      const [tables, ...constants] = held;
      const program = { plan, sharesInput, network, pipelines, constants, tables, offsets };
      const ownBytes = plan.constants.reduce(
        (sum, { weight, bytes }) => sum + (weight === null ? bytes.size : 0),
        0,
      );
      this.programs.add(request, program, request.length + bytes.length + ownBytes);
      return program;
    } catch (error) {
      releaseAll(held);
      throw error;
    }
  }

  /** Drops the programs of one network, or all. */
  forget(network?: Network): void {
    this.programs.deleteIf((program) => !network || program.network === network);
  }

  private gatherTables({ dispatches }: Plan): { bytes: Uint8Array; offsets: Program["offsets"] } {
    let end = 0;
    const reserve = (words: number[]): number => {
      const start = end;
      end += roundUp(4 * words.length, bindingAlignment);
      return start;
    };
    const offsets = dispatches.map(({ parameters, table }) => ({
      parameters: reserve(parameters),
      parametersSize: 4 * parameters.length,
      table: reserve(table),
    }));
    const words = new Uint32Array(end / 4);
    dispatches.forEach(({ parameters, table }, i) => {
      words.set(parameters, offsets[i].parameters / 4);
      words.set(table, offsets[i].table / 4);
    });
    return { bytes: bytesOf(words), offsets };
  }

  private uploadConstant(
    { weight, bytes }: Plan["constants"][number],
    network: Network | undefined,
  ): Allocation {
    if (!network || weight === null) return this.buffers.upload(this.planner.bytes(bytes));
    const allocation = network.weights.get(weight) ?? this.buffers.upload(this.planner.bytes(bytes));
    network.weights.set(weight, allocation);
    allocation.ready.catch(() => network.weights.delete(weight));
    return allocation.retain();
  }

  private pipelineFor(shaderKey: string, dispatch: Dispatch): Promise<Pipeline> {
    let pipeline = this.pipelines.get(shaderKey);
    if (!pipeline) {
      pipeline = this.compile(shaderKey, dispatch);
      this.pipelines.add(shaderKey, pipeline);
      pipeline.catch(() => {
        this.pipelines.delete(shaderKey);
      });
    }
    return pipeline;
  }

  private async compile(shaderKey: string, { bindings }: Dispatch): Promise<Pipeline> {
    const types = bindings.map(({ type }) => type);
    // Explicit, since a shader may leave a binding unused.
    const layout = this.gpu.createBindGroupLayout({
      entries: ["uniform" as const, ...types].map((type, binding) => ({
        binding,
        visibility: computeStage,
        buffer: { type },
      })),
    });
    const module = this.gpu.createShaderModule({
      code: this.planner.ask("shader", { key: shaderKey }) as string,
    });
    try {
      const handle = await this.gpu.createComputePipelineAsync({
        layout: this.gpu.createPipelineLayout({ bindGroupLayouts: [layout] }),
        compute: { module, entryPoint: "main" },
      });
      return { handle, layout };
    } catch (error) {
      const { messages } = await module.getCompilationInfo();
      const reasons = [...messages].map(({ lineNum, message }) => `line ${lineNum}: ${message}`);
      throw new DeviceError(`a shader does not compile: ${reasons.join("; ") || messageOf(error)}`);
    }
  }
}

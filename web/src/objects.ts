// The WebGPU objects that commands make, by their numbers.
import type { Dispatch } from "./commands.js";
import { DeviceError, messageOf } from "./errors.js";

const computeStage = 4;

interface Pipeline {
  handle: GPUComputePipeline;
  layout: GPUBindGroupLayout;
}

interface Group {
  handle: GPUBindGroup;
  buffers: GPUBuffer[];
  /** It has a buffer of the caller's, who may have destroyed it. */
  foreign: boolean;
}

export interface BoundDispatch {
  pipeline: GPUComputePipeline;
  group: Group;
  grid: [number, number];
}

export function encode(pass: GPUComputePassEncoder, { pipeline, group, grid }: BoundDispatch): void {
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, group.handle);
  pass.dispatchWorkgroups(grid[0], grid[1]);
}

/** The caller's buffers count down from -1. */
let lastForeign = 0;

export class Objects {
  private readonly all = new Map<number, GPUBuffer | Pipeline | Group | Error>();
  private readonly numbers = new WeakMap<GPUBuffer, number>();
  private readonly owned = new Set<number>();
  private readonly recordings = new WeakMap<GPUBuffer, number>();

  constructor(private readonly gpu: GPUDevice) {}

  buffer(id: number): GPUBuffer {
    return this.get(id) as GPUBuffer;
  }

  bind([pipeline, group, x, y]: Dispatch): BoundDispatch {
    return {
      pipeline: (this.get(pipeline) as Pipeline).handle,
      group: this.get(group) as Group,
      grid: [x, y],
    };
  }

  numberOf(buffer: GPUBuffer): number {
    const id = this.numbers.get(buffer) ?? --lastForeign;
    this.numbers.set(buffer, id);
    return id;
  }

  addBuffer(id: number, size: number, usage: number): void {
    const buffer = this.gpu.createBuffer({ size, usage });
    this.numbers.set(buffer, id);
    this.owned.add(id);
    this.adopt(id, buffer);
  }

  adopt(id: number, buffer: GPUBuffer): void {
    this.all.set(id, buffer);
  }

  /** A shader that does not compile fails each use of it. */
  async addPipeline(id: number, code: string, bindings: GPUBufferBindingType[]): Promise<void> {
    // Explicit, since a shader may leave a binding unused.
    const layout = this.gpu.createBindGroupLayout({
      entries: bindings.map((type, binding) => ({ binding, visibility: computeStage, buffer: { type } })),
    });
    const module = this.gpu.createShaderModule({ code });
    try {
      const handle = await this.gpu.createComputePipelineAsync({
        layout: this.gpu.createPipelineLayout({ bindGroupLayouts: [layout] }),
        compute: { module, entryPoint: "main" },
      });
      this.all.set(id, { handle, layout });
    } catch (error) {
      const { messages } = await module.getCompilationInfo();
      const reasons = [...messages].map(({ lineNum, message }) => `line ${lineNum}: ${message}`);
      this.all.set(
        id,
        new DeviceError(`a shader does not compile: ${reasons.join("; ") || messageOf(error)}`),
      );
    }
  }

  addGroup(id: number, pipeline: number, ranges: [number, number, number][]): Group {
    const buffers = ranges.map(([buffer]) => this.buffer(buffer));
    const handle = this.gpu.createBindGroup({
      layout: (this.get(pipeline) as Pipeline).layout,
      entries: ranges.map(([, offset, size], binding) => ({
        binding,
        resource: { buffer: buffers[binding], offset, size },
      })),
    });
    const group = { handle, buffers, foreign: ranges.some(([buffer]) => !this.owned.has(buffer)) };
    this.all.set(id, group);
    return group;
  }

  /** Gives a buffer that is to be destroyed once the commands so far are submitted. */
  release(id: number): GPUBuffer | undefined {
    const buffer = this.all.get(id) as GPUBuffer;
    this.all.delete(id);
    return this.owned.delete(id) && !this.recordings.get(buffer) ? buffer : undefined;
  }

  /** While commands that the caller has yet to submit may use a buffer, only the garbage collector frees it. */
  countRecordings(dispatches: readonly BoundDispatch[], change: 1 | -1): void {
    for (const buffer of dispatches.flatMap(({ group }) => group.buffers)) this.keep(buffer, change);
  }

  keep(buffer: GPUBuffer, change: 1 | -1 = 1): void {
    this.recordings.set(buffer, (this.recordings.get(buffer) ?? 0) + change);
  }

  private get(id: number): GPUBuffer | Pipeline | Group {
    const object = this.all.get(id) ?? new DeviceError("an earlier call failed, and this one needs its work");
    if (object instanceof Error) throw object;
    return object;
  }
}

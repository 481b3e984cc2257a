import type { Bridge } from "./bridge.js";
import { Buffers } from "./buffers.js";
import { Programs } from "./programs.js";
import { Queue } from "./queue.js";

/** The limits that plans depend on. */
const limitNames = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "minStorageBufferOffsetAlignment",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupsPerDimension",
  "maxStorageBuffersPerShaderStage",
] as const;

export function limitsOf(limits: GPUSupportedLimits): Record<string, number> {
  return Object.fromEntries(limitNames.map((name) => [name, limits[name]]));
}

/** What a device's tensors, calls and models share. */
export class Context {
  readonly limits: Record<string, number>;
  readonly queue: Queue;
  readonly buffers: Buffers;
  readonly programs: Programs;

  constructor(
    readonly gpu: GPUDevice,
    readonly planner: Bridge,
  ) {
    this.limits = limitsOf(gpu.limits);
    this.queue = new Queue(gpu);
    this.buffers = new Buffers(gpu, this.queue);
    this.programs = new Programs(gpu, planner, this.buffers);
  }
}

// From a call to bind groups and commands.
import { toJson } from "./bridge.js";
import { type Allocation, allReady, releaseAll } from "./buffers.js";
import type { Device } from "./device.js";
import { InvalidArgument } from "./errors.js";
import type { Slot } from "./planner.js";
import type { Network, Program } from "./programs.js";
import { Tensor } from "./tensor.js";
import { type Attributes, byteLength, isList, naming } from "./types.js";

export interface CallOptions {
  /** Where the results go. By default they are allocated. */
  outputs?: readonly Tensor[];
  /** Forces a kernel variant, or its tunables. */
  kernel?: { variant?: string; tunables?: Readonly<Record<string, number>> };
}

export interface Call {
  device: Device;
  callee: string | Network;
  inputs: readonly Tensor[];
  attributes: Attributes;
  options: CallOptions;
}

/** A call with nothing left to do but run. */
export class Prepared {
  /** The same tensors for every run. They outlast `dispose`. */
  readonly outputs: Tensor[];
  private readonly device: Device;
  private readonly program: Program;
  private readonly groups: GPUBindGroup[];
  private held: Allocation[] | undefined;

  /** @internal */
  constructor(
    device: Device,
    program: Program,
    groups: GPUBindGroup[],
    outputs: Tensor[],
    held: Allocation[],
  ) {
    this.device = device;
    this.program = program;
    this.groups = groups;
    this.outputs = outputs;
    this.held = held;
  }

  get variant(): string {
    return this.program.plan.variant;
  }

  get dispatches(): number {
    return this.groups.length;
  }

  /** Resolves when the run is submitted. */
  async run(): Promise<void> {
    const held = this.allocations().map((allocation) => allocation.retain());
    try {
      await this.device.context.queue.inTurn(() => this.submit(held));
    } finally {
      releaseAll(held);
    }
  }

  /** Adds the dispatches to your encoder or pass, for you to submit. */
  record(target: GPUCommandEncoder | GPUComputePassEncoder): void {
    this.device.context.queue.check();
    for (const allocation of this.allocations()) allocation.recorded = true;
    this.encode(target);
  }

  dispose(): void {
    releaseAll(this.held ?? []);
    this.held = undefined;
  }

  /** @internal */
  async submit(held = this.allocations()): Promise<void> {
    const doubtful = held.some(({ foreign }) => foreign);
    if (this.dispatches > 0) await this.device.context.queue.submit(this.encode.bind(this), doubtful);
  }

  private allocations(): Allocation[] {
    if (!this.held) throw new InvalidArgument("the prepared call was disposed of");
    return this.held;
  }

  private encode(target: GPUCommandEncoder | GPUComputePassEncoder): void {
    const pass = "beginComputePass" in target ? target.beginComputePass() : target;
    this.program.plan.dispatches.forEach(({ grid }, i) => {
      pass.setPipeline(this.program.pipelines[i].handle);
      pass.setBindGroup(0, this.groups[i]);
      pass.dispatchWorkgroups(...grid);
    });
    if (pass !== target) pass.end();
  }
}

function allocationsOf(device: Device, side: string, tensors: readonly Tensor[]): Allocation[] {
  if (!isList(tensors)) throw new InvalidArgument(`the ${side}s must be a list of Tensors`);
  return tensors.map((tensor, i) =>
    naming(`${side} ${i}`, () => {
      if (!(tensor instanceof Tensor)) throw new InvalidArgument("it is no Tensor: upload it first");
      if (tensor.device !== device) throw new InvalidArgument("it is a tensor of another Device");
      return tensor.allocation;
    }),
  );
}

/** Everything that the plan depends on, so also its key. */
function planRequest({ device, callee, inputs, attributes, options }: Call, prepared: boolean): string {
  for (const [name, value] of Object.entries({ ...attributes }) as [string, unknown][]) {
    if (value instanceof Tensor)
      throw new InvalidArgument(`${name} is a Tensor, but the host reads it: give its numbers`);
  }
  const outputs = options.outputs ?? [];
  const buffers = [...inputs, ...outputs].map(({ buffer }) => buffer);
  const place = ({ dtype, shape, buffer, offset }: Tensor): object => ({
    dtype,
    shape,
    offset,
    buffer: buffers.indexOf(buffer),
    capacity: buffer.size,
  });
  return toJson({
    method: "plan",
    ...(typeof callee === "object" ? { network: callee.serial } : { op: callee }),
    attributes,
    limits: device.context.limits,
    prepared,
    kernel: options.kernel,
    inputs: inputs.map(place),
    outputs: outputs.map(place),
  });
}

function createGroups(gpu: GPUDevice, program: Program, slots: Record<Slot, Allocation[]>): GPUBindGroup[] {
  return program.plan.dispatches.map(({ parameters, bindings }, i) => {
    const offsets = program.offsets[i];
    const resources = bindings.map(({ slot, index, offset, size }) => ({
      buffer: slots[slot][index].buffer,
      offset: offset + (slot === "table" ? offsets.table : 0),
      size,
    }));
    resources.unshift({ buffer: program.tables.buffer, offset: offsets.parameters, size: parameters.size });
    return gpu.createBindGroup({
      layout: program.pipelines[i].layout,
      entries: resources.map((resource, binding) => ({ binding, resource })),
    });
  });
}

/** `run` is a plain call: it runs at once, on shaders that other extents share. */
export async function bindCall(call: Call, mode: "run" | "prepare"): Promise<Prepared> {
  const { device, callee } = call;
  const { gpu, queue, buffers, programs } = device.context;
  const network = typeof callee === "object" ? callee : undefined;

  // The caller may dispose of the operands, or change the arguments, before our turn comes.
  const [input, given] = naming(typeof callee === "object" ? "the model" : callee, () => [
    allocationsOf(device, "input", call.inputs),
    allocationsOf(device, "output", call.options.outputs ?? []),
  ]);
  const request = planRequest(call, mode === "prepare");
  const givenTensors = [...(call.options.outputs ?? [])];
  const firstOffset = call.inputs.at(0)?.offset;
  const held = [...input, ...given].map((allocation) => allocation.retain());
  const allocate = (bytes: number): Allocation => held[held.push(buffers.allocate(bytes)) - 1];

  const bind = async (): Promise<Prepared> => {
    const program = await programs.get(request, network);
    const { plan } = program;
    held.push(...[program.tables, ...program.constants].map((allocation) => allocation.retain()));
    let output = given;
    if (given.length === 0)
      output = plan.sharesInput ? [input[0]] : plan.outputs.map(byteLength).map(allocate);
    const slots = {
      input,
      output,
      temporary: plan.temporaries.map(allocate),
      scratch: plan.scratchBytes > 0 ? [allocate(plan.scratchBytes)] : [],
      constant: program.constants,
      table: [program.tables],
    };
    await allReady(held);
    const groups = queue.attempt("bind the operands", () => createGroups(gpu, program, slots));
    if (mode === "prepare" || held.some(({ foreign }) => foreign)) await groups.verdict;

    const prepared = new Prepared(device, program, groups.result, givenTensors, held);
    if (mode === "run") await prepared.submit();
    if (given.length === 0) {
      const offset = plan.sharesInput ? firstOffset : 0;
      prepared.outputs.push(
        ...plan.outputs.map((spec, i) => new Tensor(device, spec, output[i].retain(), offset)),
      );
    }
    if (mode === "run") prepared.dispose();
    return prepared;
  };
  return queue.inTurn(bind).catch((error: unknown) => {
    releaseAll(held);
    throw error;
  });
}

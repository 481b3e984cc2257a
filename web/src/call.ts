// From a call to bind groups and commands.
import { toJson } from "./bridge.js";
import { type Allocation, allReady, releaseAll } from "./buffers.js";
import type { Context } from "./context.js";
import { InvalidArgument } from "./errors.js";
import type { Slot } from "./planner.js";
import type { Network, Program } from "./programs.js";
import { type Attributes, byteLength, type TensorSpec } from "./types.js";

export interface KernelChoice {
  variant?: string;
  tunables?: Readonly<Record<string, number>>;
}

/** A tensor, and where it lies. */
export interface Operand extends TensorSpec {
  readonly allocation: Allocation;
  readonly offset: number;
}

export interface Call {
  callee: string | Network;
  inputs: readonly Operand[];
  /** None: they are allocated. */
  outputs: readonly Operand[];
  attributes: Attributes;
  kernel: KernelChoice | undefined;
}

/** A program with its bind groups. It holds their buffers until it is disposed of. */
export class BoundCall {
  constructor(
    private readonly context: Context,
    readonly program: Program,
    readonly groups: GPUBindGroup[],
    private held: Allocation[] | undefined,
  ) {}

  async run(): Promise<void> {
    const held = this.allocations().map((allocation) => allocation.retain());
    try {
      await this.context.queue.inTurn(() => this.submit(held));
    } finally {
      releaseAll(held);
    }
  }

  record(target: GPUCommandEncoder | GPUComputePassEncoder): void {
    this.context.queue.check();
    for (const allocation of this.allocations()) allocation.recorded = true;
    this.encode(target);
  }

  dispose(): void {
    releaseAll(this.held ?? []);
    this.held = undefined;
  }

  async submit(held = this.allocations()): Promise<void> {
    const doubtful = held.some(({ foreign }) => foreign);
    if (this.groups.length > 0) await this.context.queue.submit(this.encode.bind(this), doubtful);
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

/** Everything that the plan depends on, so also its key. */
function planRequest(context: Context, call: Call, prepared: boolean): string {
  const { callee, inputs, outputs, attributes, kernel } = call;
  const buffers = [...inputs, ...outputs].map(({ allocation }) => allocation.buffer);
  const place = ({ dtype, shape, allocation: { buffer }, offset }: Operand): object => ({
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
    limits: context.limits,
    prepared,
    kernel,
    inputs: inputs.map(place),
    outputs: outputs.map(place),
  });
}

function createGroups(gpu: GPUDevice, program: Program, slots: Record<Slot, Allocation[]>): GPUBindGroup[] {
  return program.plan.dispatches.map(({ bindings }, i) => {
    const offsets = program.offsets[i];
    const resources = bindings.map(({ slot, index, offset, size }) => ({
      buffer: slots[slot][index].buffer,
      offset: offset + (slot === "table" ? offsets.table : 0),
      size,
    }));
    resources.unshift({
      buffer: program.tables.buffer,
      offset: offsets.parameters,
      size: offsets.parametersSize,
    });
    return gpu.createBindGroup({
      layout: program.pipelines[i].layout,
      entries: resources.map((resource, binding) => ({ binding, resource })),
    });
  });
}

/**
 * `run` is a plain call: it runs at once, on shaders that other extents share. The caller gets one hold on each
 * output that was allocated.
 */
export async function bindCall(
  context: Context,
  call: Call,
  mode: "run" | "prepare",
): Promise<{ bound: BoundCall; allocated: Operand[] }> {
  const { gpu, queue, buffers, programs } = context;
  const network = typeof call.callee === "object" ? call.callee : undefined;

  // The caller may dispose of the operands, or change the arguments, before our turn comes.
  const request = planRequest(context, call, mode === "prepare");
  const [input, given] = [call.inputs, call.outputs].map((side) => side.map(({ allocation }) => allocation));
  const firstOffset = call.inputs.at(0)?.offset ?? 0;
  const held = [...input, ...given].map((allocation) => allocation.retain());
  const allocate = (bytes: number): Allocation => held[held.push(buffers.allocate(bytes)) - 1];

  const bind = async (): ReturnType<typeof bindCall> => {
    const program = await programs.get(request, network);
    const { plan, sharesInput } = program;
    held.push(...[program.tables, ...program.constants].map((allocation) => allocation.retain()));
    let output = given;
    if (given.length === 0) output = sharesInput ? [input[0]] : plan.outputs.map(byteLength).map(allocate);
    const slots = {
      input,
      output,
      temporary: plan.temporaries.map(allocate),
      scratch: plan.scratch_bytes > 0 ? [allocate(plan.scratch_bytes)] : [],
      constant: program.constants,
      table: [program.tables],
    };
    await allReady(held);
    const groups = queue.attempt("bind the operands", () => createGroups(gpu, program, slots));
    if (mode === "prepare" || held.some(({ foreign }) => foreign)) await groups.verdict;

    const bound = new BoundCall(context, program, groups.result, held);
    if (mode === "run") await bound.submit();
    const offset = sharesInput ? firstOffset : 0;
    const allocated =
      given.length > 0
        ? []
        : plan.outputs.map((spec, i) => ({ ...spec, allocation: output[i].retain(), offset }));
    if (mode === "run") bound.dispose();
    return { bound, allocated };
  };
  return queue.inTurn(bind).catch((error: unknown) => {
    releaseAll(held);
    throw error;
  });
}

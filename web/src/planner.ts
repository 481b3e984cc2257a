// The C++ planner, and the form of its plans: that of docs/embedding.md, with the large parts by reference.
import { planner } from "./binary.js";
import { Bridge, type Place } from "./bridge.js";
import { DeviceError, messageOf } from "./errors.js";
import type { TensorSpec } from "./types.js";

export type Slot = "input" | "output" | "temporary" | "constant" | "scratch" | "table";

export interface Binding {
  slot: Slot;
  index: number;
  offset: number;
  size: number;
  type: "storage" | "read-only-storage";
}

export interface Dispatch {
  shader: number;
  grid: [number, number, number];
  parameters: number[];
  table: number[];
  bindings: Binding[];
}

export interface Plan {
  outputs: TensorSpec[];
  variant: string;
  scratch_bytes: number;
  temporaries: number[];
  constants: { weight: number | null; bytes: Place }[];
  /** Their keys, for which the planner gives WGSL. */
  shaders: string[];
  dispatches: Dispatch[];
}

async function load(): Promise<Bridge> {
  const packed = new Blob([Uint8Array.from(atob(planner), (letter) => letter.charCodeAt(0))]);
  const unpacked = new Response(packed.stream().pipeThrough(new DecompressionStream("gzip")));
  return Bridge.load(await unpacked.arrayBuffer());
}

let loaded: Promise<Bridge> | undefined;

export function loadPlanner(): Promise<Bridge> {
  return (loaded ??= load().catch((error: unknown) => {
    throw new DeviceError(`cannot load the planner's WebAssembly: ${messageOf(error)}`);
  }));
}

/** The ids of all operators. */
export async function operators(): Promise<string[]> {
  return (await loadPlanner()).ask("operators") as string[];
}

// The C++ library, as WebAssembly. It plans and binds every call.
import { planner } from "./binary.js";
import { Bridge } from "./bridge.js";
import { DeviceError, messageOf } from "./errors.js";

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

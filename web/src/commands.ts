// What the library's runtime, in WebAssembly, tells us to do. Objects go by number.
import type { Place } from "./bridge.js";
import { bytesOf } from "./types.js";

/** Bytes that stay out of WebAssembly's memory. */
export type Bytes = Uint8Array | Blob;

export type Dispatch = [pipeline: number, group: number, x: number, y: number];

export type Command =
  | ["buffer", id: number, size: number, usage: number]
  | ["adopt", id: number]
  | ["pipeline", id: number, code: string, bindings: GPUBufferBindingType[]]
  | ["group", id: number, pipeline: number, ranges: [buffer: number, offset: number, size: number][]]
  | ["release", id: number]
  | ["write", buffer: number, offset: number, payloadOffset: number, size: number]
  | ["copy", buffer: number, source: number, sourceOffset: number, size: number]
  // Each is a `Dispatch`, as four float64.
  | ["dispatches", payloadOffset: number, size: number]
  | ["submit"]
  | ["wait"]
  // One of these ends a list, and the runtime waits for its result.
  | ["read", buffer: number, offset: number, size: number]
  | ["fetch", source: number, offset: number, size: number]
  | ["open", source: number, location: string];

export interface CommandList {
  commands: Command[];
  payload: Place;
}

/** How far a slow step has come. `total` is 0 where it is unknown. */
export interface Progress {
  step: "downloading" | "loading weights" | "compiling shaders";
  done: number;
  total: number;
}

/** What a request's commands may refer to. */
export interface Resources {
  sources?: Bytes[];
  /** Gives a file of a model's external data. */
  open?: (location: string) => Promise<Bytes>;
  adopted?: GPUBuffer;
  onProgress?: (progress: Progress) => void;
  signal?: AbortSignal;
}

export function sizeOf(source: Bytes): number {
  return source instanceof Blob ? source.size : source.length;
}

export async function readPart(source: Bytes, offset: number, size: number): Promise<Uint8Array> {
  return source instanceof Blob
    ? new Uint8Array(await source.slice(offset, offset + size).arrayBuffer())
    : source.subarray(offset, offset + size);
}

export function sourceAt({ sources }: Resources, position: number): Bytes {
  if (!sources?.[position]) throw new Error(`the request has no source ${position}`);
  return sources[position];
}

/** The result of a `fetch` or an `open`, which need no GPU. Any other command has none. */
export async function fromSources(command: Command | undefined, resources: Resources): Promise<Uint8Array> {
  if (command?.[0] !== "fetch" && command?.[0] !== "open") return new Uint8Array();
  resources.signal?.throwIfAborted();
  if (command[0] === "fetch") return readPart(sourceAt(resources, command[1]), command[2], command[3]);
  if (resources.open && resources.sources) resources.sources[command[1]] = await resources.open(command[2]);
  return bytesOf(BigUint64Array.of(BigInt(sizeOf(sourceAt(resources, command[1])))));
}

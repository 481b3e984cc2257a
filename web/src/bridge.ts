// The way into a WebAssembly module: see native/bridge.hpp.
import { DeviceError, InvalidArgument, Unsupported } from "./errors.js";

/** Bytes in a module's memory. */
export interface Place {
  address: number;
  size: number;
}

export interface Reply {
  value?: unknown;
  error?: keyof typeof errorTypes;
  message?: string;
}

const errorTypes = { DeviceError, InvalidArgument, Unsupported };

/** Throws the reply's error. */
export function valueOf({ value, error, message }: Reply): unknown {
  if (error) throw new errorTypes[error](message);
  return value;
}

interface Exports {
  memory: WebAssembly.Memory;
  _initialize(): void;
  allocate(size: number): number;
  release(address: number): void;
  ask(text: number, size: number): number;
}

/** As `JSON.stringify`, but keeps 64-bit integers, NaN, the infinities and -0. */
export function toJson(value: unknown): string {
  if (typeof value === "bigint") return value.toString();
  if (Object.is(value, -0)) return "-0.0";
  if (typeof value === "number" && !Number.isFinite(value)) return `"${value}"`;
  if (Array.isArray(value) || ArrayBuffer.isView(value)) {
    return `[${Array.from(value as ArrayLike<unknown>, toJson).join()}]`;
  }
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${toJson(member)}`).join()}}`;
}

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export class Bridge {
  private constructor(private readonly module: Exports) {}

  static async load(binary: ArrayBuffer): Promise<Bridge> {
    // The C++ library imports files, clocks and an environment, and we use none. Zeroed memory answers for them.
    const used: Record<string | symbol, unknown> = {
      random_get: (address: number, size: number): number => {
        crypto.getRandomValues(new Uint8Array(module.memory.buffer, address, size));
        return 0;
      },
    };
    const system = new Proxy({}, { get: (_, name) => used[name] ?? (() => 0) });
    const { instance } = await WebAssembly.instantiate(binary, {
      env: system,
      wasi_snapshot_preview1: system,
    });
    const module: Exports = instance.exports as unknown as Exports;
    module._initialize();
    return new Bridge(module);
  }

  /** Valid until the next request. */
  bytes({ address, size }: Place): Uint8Array {
    return new Uint8Array(this.module.memory.buffer, address, size);
  }

  /** Copies `blocks` into the module for the time of `work`. */
  lend<Result>(blocks: readonly Uint8Array[], work: (places: Place[]) => Result): Result {
    const places: Place[] = [];
    try {
      for (const block of blocks) {
        const address = block.length < 2 ** 31 ? this.module.allocate(block.length) : 0;
        if (address === 0) throw new Unsupported(`${block.length} bytes do not fit in WebAssembly's memory`);
        places.push({ address, size: block.length });
        this.bytes({ address, size: block.length }).set(block);
      }
      return work(places);
    } finally {
      for (const { address } of places) this.module.release(address);
    }
  }

  ask(method: string, request: object = {}): unknown {
    return valueOf(this.reply(method, request));
  }

  reply(method: string, request: object): Reply {
    const text = encoder.encode(toJson({ ...request, method }));
    const start = this.lend([text], ([{ address, size }]) => this.module.ask(address, size));
    const rest = new Uint8Array(this.module.memory.buffer, start);
    return JSON.parse(decoder.decode(rest.subarray(0, rest.indexOf(0)))) as Reply;
  }
}

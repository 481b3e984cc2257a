import type { Bytes } from "./commands.js";
import { Handle } from "./context.js";
import { type Device, type Placed, Tensor } from "./device.js";
import { DeviceError, InvalidArgument } from "./errors.js";
import { type LoadOptions, loadOnnx, type OnnxSource } from "./onnx.js";

export interface GeneratorOptions extends LoadOptions {
  /** The most tokens of a conversation: by default 4096, or the model's positions if those are fewer. */
  capacity?: number;
  /** How many tokens of a prompt are read at a time. */
  chunk?: number;
}

export interface GenerateOptions {
  maxTokens?: number;
  /** Such a token joins `tokens`, but is not yielded. */
  endTokens?: number | readonly number[];
  /** 0 takes the likeliest token. */
  temperature?: number;
  topK?: number;
  topP?: number;
  seed?: number;
  signal?: AbortSignal;
}

type Tokens = Iterable<number | bigint>;

/** A language model with the tokens so far. It takes and gives token ids. */
export class Generator {
  readonly capacity: number;
  private readonly handle: Handle;
  private readonly known: number[] = [];
  private picking = false;
  private truncated: Promise<unknown> = Promise.resolve();

  private constructor(
    readonly device: Device,
    { id, capacity }: { id: number; capacity: number },
    private readonly sources: Bytes[],
  ) {
    this.handle = new Handle(device.context, id);
    this.capacity = capacity;
  }

  static async load(source: OnnxSource, options: GeneratorOptions = {}): Promise<Generator> {
    const { capacity = 0, chunk = 512 } = options;
    type Reply = { id: number; capacity: number; keepsSources: boolean };
    const { device, reply, sources } = await loadOnnx<Reply>("loadGenerator", source, options, {
      capacity,
      chunk,
    });
    return new Generator(device, reply, sources);
  }

  get tokens(): number[] {
    return [...this.known];
  }

  /** Appends the prompt, and yields tokens until an end token or the count. Stop early with `break`. */
  async *generate(prompt: Tokens = [], options: GenerateOptions = {}): AsyncGenerator<number, void> {
    const { maxTokens = 256, endTokens = [], temperature = 0, topK = 0, topP = 1, seed, signal } = options;
    if (!(maxTokens >= 0)) throw new InvalidArgument(`maxTokens is ${maxTokens}, but must be 0 or more`);
    const ends = [endTokens].flat().map(Number);
    this.append(prompt);
    for (let count = 0; count < maxTokens; count++) {
      signal?.throwIfAborted();
      const token = await this.ask<number>({ pick: { temperature, topK, topP, seed } });
      this.append([token]);
      if (ends.includes(token)) return;
      yield token;
    }
  }

  /** Throws, and appends none, if they do not fit or are not in the vocabulary. */
  append(tokens: Tokens): void {
    if (typeof tokens === "string") throw new InvalidArgument("the prompt is text: give its token ids");
    const append = [...tokens].map(Number);
    this.device.context.start("stepGenerator", this.step({ append }));
    for (const token of append) this.known.push(token);
  }

  /** The score of each token that may come next. */
  async logits(): Promise<Float32Array> {
    const scores = new Tensor(this.device, await this.ask<Placed>({ logits: true }));
    return (await scores.download().finally(() => scores.dispose())) as Float32Array;
  }

  /** Keeps only the first `length` tokens. */
  truncate(length = 0): void {
    const { done } = this.device.context.start("stepGenerator", this.step({ truncate: length }));
    this.truncated = Promise.all([this.truncated, done]);
    this.truncated.catch(() => undefined);
    this.known.length = length;
  }

  /** Frees the weights and the cache. Otherwise the garbage collector does. */
  async dispose(): Promise<void> {
    this.handle.release();
    await this.device.context.flush();
  }

  private async ask<Value>(request: object): Promise<Value> {
    const step = this.step(request);
    this.picking = true;
    try {
      await this.truncated;
      return await this.device.context.request<Value>("stepGenerator", step, { sources: this.sources });
    } catch (error) {
      if (!(error instanceof DeviceError)) throw error;
      // The cache may lack what the runtime believes it to hold, so the next step reads every token again.
      this.truncated = Promise.resolve();
      this.device.context.start("stepGenerator", {
        generator: this.handle.id,
        truncate: 0,
        append: this.known,
      });
      throw error;
    } finally {
      this.picking = false;
    }
  }

  private step(request: object): object {
    if (this.handle.released) throw new InvalidArgument("the generator was disposed of");
    if (this.picking) throw new InvalidArgument("the generator is busy: await its last call first");
    return { ...request, generator: this.handle.id };
  }
}

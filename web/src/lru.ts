/** A cache that drops what was used longest ago, to stay within a count and a size. */
export class Lru<Value> {
  private readonly entries = new Map<string, { value: Value; bytes: number }>();
  private bytes = 0;

  constructor(
    private readonly maxCount: number,
    private readonly drop: (value: Value) => void = () => undefined,
    private readonly maxBytes = 64 << 20,
  ) {}

  get(key: string): Value | undefined {
    const entry = this.entries.get(key);
    if (!entry) return undefined;
    this.entries.delete(key);
    this.entries.set(key, entry);
    return entry.value;
  }

  /** `key` must be new. The newest entry stays, whatever its size. */
  add(key: string, value: Value, bytes = 0): void {
    this.entries.set(key, { value, bytes });
    this.bytes += bytes;
    for (const oldest of this.entries.keys()) {
      if (oldest === key || (this.entries.size <= this.maxCount && this.bytes <= this.maxBytes)) break;
      this.delete(oldest);
    }
  }

  delete(key: string): void {
    const entry = this.entries.get(key);
    if (!entry) return;
    this.entries.delete(key);
    this.bytes -= entry.bytes;
    this.drop(entry.value);
  }

  deleteIf(matches: (value: Value) => boolean): void {
    for (const [key, { value }] of this.entries) if (matches(value)) this.delete(key);
  }
}

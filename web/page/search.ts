// Ranks the visitor's lines by how near they are in meaning to a question.
import { download } from "../src/download.js";
import { type Device, type HostTensor, Model } from "../src/index.js";
import { bar, find, microseconds } from "./dom.js";
import { reportTo } from "./loading.js";
import { isBusyElsewhere, say, showProgress, start } from "./section.js";
import type { Tokenizer } from "./tokenizers.js";

const maxLines = 2000;
const maxTokens = 256;
const batchLines = 32;
const shownLines = 10;

interface Embedder {
  model: Model;
  tokenizer: Tokenizer;
}

async function load(device: Device, section: HTMLElement, signal: AbortSignal): Promise<Embedder> {
  const file = (name: string): URL => new URL(name, section.dataset.model);
  const json = async (name: string): Promise<unknown> =>
    JSON.parse(await (await download(file(name), { signal })).text());
  const { Tokenizer } = await import("./tokenizers.js");
  const tokenizer = new Tokenizer(await json("tokenizer.json"), await json("tokenizer_config.json"));
  return {
    tokenizer,
    model: await Model.load(file("onnx/model.onnx"), { device, signal, onProgress: reportTo(section) }),
  };
}

/** The mean of each line's token vectors, at length 1. */
async function embed({ model, tokenizer }: Embedder, lines: string[]): Promise<Float32Array[]> {
  const rows = lines.map((line) => tokenizer.encode(line.slice(0, 20 * maxTokens)).ids.slice(0, maxTokens));
  const length = Math.max(...rows.map((ids) => ids.length));
  const padded = (value: (id: number) => number): HostTensor => {
    const data = new BigInt64Array(rows.length * length);
    rows.forEach((ids, row) =>
      data.set(
        ids.map((id) => BigInt(value(id))),
        row * length,
      ),
    );
    return { data, shape: [rows.length, length] };
  };
  const outputs = await model.run({
    input_ids: padded((id) => id),
    attention_mask: padded(() => 1),
    token_type_ids: padded(() => 0),
  });
  const hidden = outputs.last_hidden_state;
  const states = (await hidden.download().finally(() => hidden.dispose())) as Float32Array;
  const width = hidden.shape[2];
  return rows.map((ids, row) => {
    const sum = new Float32Array(width);
    for (let i = 0; i < ids.length * width; i++) sum[i % width] += states[row * length * width + i];
    const norm = Math.hypot(...sum);
    return sum.map((value) => value / norm);
  });
}

export function connectSearch(device: Device): void {
  const section = find("#search");
  const [text, question] = [
    find<HTMLTextAreaElement>("textarea", section),
    find<HTMLInputElement>("[type=search]", section),
  ];
  const button = find(".start", section);
  let embedder: Embedder | undefined;
  let known = new Map<string, Float32Array>();

  const search = async (signal: AbortSignal): Promise<void> => {
    embedder ??= await load(device, section, signal);
    button.textContent = "Search";
    const asked = question.value;
    const lines = [...new Set(text.value.split("\n").map((line) => line.trim()))].filter(Boolean);
    if (lines.length === 0 || lines.length > maxLines)
      throw new Error(`There are ${lines.length} lines, but must be from 1 to ${maxLines}.`);
    known = new Map([...known].filter(([line]) => lines.includes(line)));
    const fresh = lines.filter((line) => !known.has(line));
    for (let done = 0; done < fresh.length; done += batchLines) {
      signal.throwIfAborted();
      showProgress(section, done, fresh.length);
      const batch = fresh.slice(done, done + batchLines);
      (await embed(embedder, batch)).forEach((vector, i) => known.set(batch[i], vector));
    }
    const begin = performance.now();
    const [wanted] = await embed(embedder, [asked]);
    say(section, `The question took ${microseconds(1000 * (performance.now() - begin))}. The nearest lines:`);
    const scored = [...known].map(([line, vector]) => ({
      line,
      score: vector.reduce((sum, value, i) => sum + value * wanted[i], 0),
    }));
    const nearest = scored.sort((a, b) => b.score - a.score).slice(0, shownLines);
    find(".bars", section).replaceChildren(
      ...nearest.map(({ line, score }) => bar(line, score.toFixed(2), score)),
    );
  };
  button.onclick = () => start(section, search);
  // Typing never starts the download.
  question.oninput = text.onchange = () => {
    if (embedder && !isBusyElsewhere(section)) start(section, search);
  };
}

// Runs the visitor's model on made-up inputs, and charts where its time goes.
import { type Device, Model, type Prepared, type Tensor, Unsupported } from "../src/index.js";
import { type BoundDispatch, encode } from "../src/objects.js";
import { bar, element, find, microseconds, percent } from "./dom.js";
import { megabytes, reportTo } from "./loading.js";
import { InputForm, typeText } from "./model_inputs.js";
import { connect, say, showProgress, start } from "./section.js";
import { Timer } from "./timer.js";

const maxRuns = 20;
const timingMilliseconds = 1000;

/** From the call until the GPU is done: the median, after one run that compiles. */
async function wallTime(device: Device, run: () => Promise<void>, signal: AbortSignal): Promise<number> {
  const times: number[] = [];
  for (let total = 0; times.length < 2 || (times.length <= maxRuns && total < timingMilliseconds);) {
    signal.throwIfAborted();
    const begin = performance.now();
    await run();
    await device.wait();
    if (times.push(performance.now() - begin) > 1) total += times[times.length - 1];
  }
  return 1000 * times.slice(1).sort((a, b) => a - b)[Math.floor((times.length - 1) / 2)];
}

function dispatchesByOperator({ stages, bound }: Prepared): Map<string, BoundDispatch[]> {
  const groups = new Map<string, BoundDispatch[]>();
  stages.forEach(({ first, op }, i) => {
    const name = op || "arithmetic and copies";
    groups.set(name, [...(groups.get(name) ?? []), ...bound.slice(first, stages.at(i + 1)?.first)]);
  });
  return groups;
}

/** Browsers round timestamps too much for one dispatch, so each operator's are timed together. */
async function chart(
  section: HTMLElement,
  call: Prepared,
  timer: Timer,
  signal: AbortSignal,
): Promise<HTMLElement[]> {
  const groups = dispatchesByOperator(call);
  const rows: { label: string; time: number }[] = [];
  for (const [name, dispatches] of groups) {
    say(section, `Timing ${name}…`);
    showProgress(section, rows.length, groups.size);
    const record = (pass: GPUComputePassEncoder): void => dispatches.forEach((one) => encode(pass, one));
    rows.push({
      label: `${name} × ${dispatches.length}`,
      time: (await timer.time([{ record }], signal)).microseconds,
    });
  }
  const total = rows.reduce((sum, { time }) => sum + time, 0) || 1;
  return rows
    .sort((a, b) => b.time - a.time)
    .map(({ label, time }) => bar(label, `${microseconds(time)}, ${percent(time / total)}`, time / total));
}

async function measure(
  section: HTMLElement,
  model: Model,
  form: InputForm,
  timer: Timer,
  signal: AbortSignal,
): Promise<void> {
  const { device } = model;
  const bars = find(".bars", section);
  bars.replaceChildren();
  const { tensors, hostValues } = form.read();
  const inputs = new Map<string, Tensor>();
  let call: Prepared | undefined;
  try {
    for (const [name, tensor] of Object.entries(tensors)) inputs.set(name, await device.upload(tensor));
    const named = Object.fromEntries(inputs);
    // A model with branches or loops cannot be prepared. Any other refusal comes again from the run.
    call = await model.prepare(named, hostValues).catch((error: unknown) => {
      if (!(error instanceof Unsupported)) throw error;
      return undefined;
    });
    const run = async (): Promise<void> => {
      if (call) return call.run();
      for (const output of Object.values(await model.run(named, hostValues))) output.dispose();
    };
    say(section, "Running…");
    const time = `A run takes ${microseconds(await wallTime(device, run, signal))}`;
    if (call) bars.append(...(await chart(section, call, timer, signal)));
    say(
      section,
      call
        ? `${time}. Of the GPU's time, by operator and count of dispatches:`
        : `${time}. Its steps depend on its values, so there is no chart.`,
    );
  } finally {
    for (const owned of [call, ...(call?.outputs ?? []), ...inputs.values()]) owned?.dispose();
  }
}

export function connectModel(device: Device): void {
  const section = find("#model");
  const address = find<HTMLInputElement>("[type=url]", section);
  const details = find<HTMLFormElement>("form", section);
  const timer = new Timer(device);
  let model: Model | undefined;

  connect(section, async (files, signal) => {
    details.hidden = true;
    find(".bars", section).replaceChildren();
    // Hugging Face's page about a file has `blob` where the file itself has `resolve`.
    const url = address.value
      .trim()
      .replace(/^(https:\/\/huggingface\.co\/[^/]+\/[^/]+)\/blob\//, "$1/resolve/");
    const source = files.find(({ name }) => /\.onnx$/i.test(name)) ?? files.at(0) ?? url;
    if (source === "") throw new Error("Give a URL, or choose an .onnx file.");
    await model?.dispose();
    const externalData = Object.fromEntries(files.map((file) => [file.name, file]));
    const loaded = (model = await Model.load(source, {
      device,
      externalData,
      signal,
      onProgress: reportTo(section),
    }));
    const { inputs, outputs, weightBytes, operators } = loaded.info;
    const rows = [
      ...inputs.map((value) => ["input", value] as const),
      ...outputs.map((value) => ["output", value] as const),
    ];
    find("tbody", details).replaceChildren(
      ...rows.map(([role, value]) =>
        element("tr", ...[role, value.name, typeText(value)].map((text) => element("td", text))),
      ),
    );
    const form = new InputForm(loaded);
    find(".fields", details).replaceChildren(...form.labels);
    details.onsubmit = (event) => {
      event.preventDefault();
      start(section, (stopping) => measure(section, loaded, form, timer, stopping));
    };
    details.hidden = false;
    const nodes = Object.values(operators).reduce((sum, count) => sum + count, 0);
    say(section, `Loaded ${nodes} nodes and ${megabytes(weightBytes)} of weights.`);
  });
  address.onkeydown = ({ key }) => void (key === "Enter" && find(".start", section).click());
}

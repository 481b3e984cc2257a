import { messageOf } from "../src/errors.js";
import { find } from "./dom.js";

export type Job = (files: File[], signal: AbortSignal) => Promise<void>;

/** One job runs at a time, since two would spoil each other's times. A new one stops the last, and follows it. */
let last: { section: HTMLElement; stopping: AbortController; done: Promise<void> } | undefined;

export function isBusyElsewhere(section: HTMLElement): boolean {
  return last !== undefined && last.section !== section;
}

export function say(section: HTMLElement, text: string): void {
  find("[role=status]", section).textContent = text;
}

/** With a total of 0, the bar only shows that something goes on. */
export function showProgress(section: HTMLElement, done: number, total: number): void {
  const bar = find<HTMLProgressElement>("progress", section);
  if (total > 0) Object.assign(bar, { max: total, value: done });
  else bar.removeAttribute("value");
}

export function start(section: HTMLElement, job: (signal: AbortSignal) => Promise<void>): void {
  const [stop, bar] = [find(".stop", section), find("progress", section)];
  const stopping = new AbortController();
  const earlier = last;
  const run = async (): Promise<void> => {
    await earlier?.done;
    stop.hidden = bar.hidden = false;
    showProgress(section, 0, 0);
    try {
      stopping.signal.throwIfAborted();
      await job(stopping.signal);
    } catch (error) {
      say(section, stopping.signal.aborted ? "Stopped." : messageOf(error));
    }
    stop.hidden = bar.hidden = true;
    if (last?.stopping === stopping) last = undefined;
    if (last?.section !== section) section.ariaBusy = "false";
  };
  earlier?.stopping.abort();
  stopping.signal.onabort = () => say(section, "Stopping, as soon as the GPU has finished what it began…");
  stop.onclick = () => stopping.abort();
  section.ariaBusy = "true";
  last = { section, stopping, done: run() };
}

/** Runs `job` on the files that are picked or dropped, or on none for the button. */
export function connect(section: HTMLElement, job: Job): void {
  const run = (files: File[]): void => start(section, (signal) => job(files, signal));
  const picker = find<HTMLInputElement>("[type=file]", section);
  find(".start", section).onclick = () => run([]);
  picker.onchange = () => {
    const files = [...(picker.files ?? [])];
    picker.value = "";
    if (files.length > 0) run(files);
  };
  section.ondragover = (event) => event.preventDefault();
  section.ondrop = (event) => {
    event.preventDefault();
    if (event.dataTransfer?.files.length) run([...event.dataTransfer.files]);
  };
}

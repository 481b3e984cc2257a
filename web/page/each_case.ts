// Goes through case files with progress, and lists what fails.
import { messageOf } from "../src/errors.js";
import type { Device } from "../src/index.js";
import { type CaseName, CaseReader, type OpenCase } from "./cases.js";
import { element, fetchOwn, find } from "./dom.js";

export type Visit = (test: OpenCase, name: CaseName, file: string) => Promise<void>;

async function projectFiles(part: "check" | "time"): Promise<File[]> {
  const paths = (await (await fetchOwn("cases.json")).json()) as Record<typeof part, string[]>;
  return Promise.all(paths[part].map(async (path) => new File([await (await fetchOwn(path)).blob()], path)));
}

/** Without files it takes the project's. Timed cases are sampled, since they are large. */
export async function eachCase(
  device: Device,
  part: "check" | "time",
  given: File[],
  visit: Visit,
): Promise<void> {
  const section = find(`#${part}`);
  const progress = find<HTMLProgressElement>("progress", section);
  const status = find("[role=status]", section);
  const failures = find(".failures", section);
  const stop = find(".stop", section);
  const fail = (where: string, error: unknown): void => {
    // The reader names the file itself, as a path from its root.
    const message = messageOf(error);
    failures.append(element("li", message.startsWith("/") ? message.slice(1) : `${where}: ${message}`));
  };
  let passed = 0;
  const summary = (): string => `${passed} passed, ${failures.childElementCount} failed`;

  failures.replaceChildren();
  status.textContent = "Reading the cases…";
  const reader = await CaseReader.load();
  const files: File[] = [];
  let total = 0;
  for (const file of given.length > 0 ? given : await projectFiles(part)) {
    try {
      const { length } = await reader.read(file);
      if (length === 0) throw new Error("it holds no case");
      total += length;
      files.push(file);
    } catch (error) {
      fail(file.name, error);
    }
  }

  const stopping = new AbortController();
  stop.onclick = () => stopping.abort();
  Object.assign(progress, { max: Math.max(total, 1), value: 0 });
  progress.hidden = stop.hidden = false;
  for (const file of files) {
    for (const [position, name] of (await reader.read(file)).entries()) {
      if (stopping.signal.aborted) break;
      status.textContent = `${summary()} of ${total}; now ${name.name}`;
      let test: OpenCase | undefined;
      try {
        test = reader.open(device, position, part === "time");
        await visit(test, name, file.name);
        passed++;
      } catch (error) {
        fail(`${file.name}: case '${name.name}'`, error);
        // On a lost device every other case would fail too.
        await device.wait().catch(() => stopping.abort());
      }
      await test?.dispose();
      progress.value++;
    }
  }
  progress.hidden = stop.hidden = true;
  status.textContent = stopping.signal.aborted ? `Stopped: ${summary()}, of ${total}` : summary();
}

// Goes through case files with progress, and lists what fails.
import { messageOf } from "../src/errors.js";
import type { Device } from "../src/index.js";
import { type CaseName, CaseReader, type OpenCase } from "./cases.js";
import { element, fetchOwn, find } from "./dom.js";
import { say, showProgress } from "./section.js";

/** Opens the case at hand for the time of `work`. */
type WithCase = (how: "whole" | "sampled", work: (test: OpenCase) => Promise<void>) => Promise<void>;
type Visit = (withCase: WithCase, name: CaseName, file: string) => Promise<void>;

async function projectFiles(part: "check" | "time"): Promise<File[]> {
  const paths = (await (await fetchOwn("cases.json")).json()) as Record<typeof part, string[]>;
  return Promise.all(paths[part].map(async (path) => new File([await (await fetchOwn(path)).blob()], path)));
}

/** Without files it takes the project's. */
export async function eachCase(
  device: Device,
  part: "check" | "time",
  given: File[],
  signal: AbortSignal,
  visit: Visit,
): Promise<void> {
  const section = find(`#${part}`);
  const failures = find(".failures", section);
  const fail = (where: string, error: unknown): void => {
    // The reader names the file itself, as a path from its root.
    const message = messageOf(error);
    failures.append(element("li", message.startsWith("/") ? message.slice(1) : `${where}: ${message}`));
  };
  let passed = 0;
  const summary = (): string =>
    `${passed} ${part === "time" ? "timed" : "passed"}, ${failures.childElementCount} failed`;

  failures.replaceChildren();
  say(section, "Reading the cases…");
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

  let done = 0;
  for (const file of files) {
    for (const [position, name] of (await reader.read(file)).entries()) {
      if (signal.aborted) break;
      say(section, `${summary()} of ${total}; now ${name.name}`);
      showProgress(section, done++, total);
      const withCase: WithCase = async (how, work) => {
        const test = reader.open(device, position, how === "sampled");
        await work(test).finally(() => test.dispose());
      };
      try {
        await visit(withCase, name, file.name);
        passed++;
      } catch (error) {
        if (!signal.aborted) fail(`${file.name}: case '${name.name}'`, error);
        // On a lost device every other case would fail too.
        await device.wait();
      }
    }
  }
  say(section, signal.aborted ? `Stopped: ${summary()}, of ${total}` : summary());
}

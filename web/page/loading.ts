import type { Progress } from "../src/index.js";
import { say, showProgress } from "./section.js";

export function megabytes(bytes: number): string {
  return `${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)}\u00a0MB`;
}

/** Shows how far a model's loading has come. */
export function reportTo(section: HTMLElement): (progress: Progress) => void {
  return ({ step, done, total }) => {
    const text = step === "compiling shaders" ? String : megabytes;
    say(
      section,
      `${step[0].toUpperCase()}${step.slice(1)}: ${text(done)}${total > 0 ? ` of ${text(total)}` : ""}`,
    );
    showProgress(section, done, total);
  };
}

import { messageOf } from "../src/errors.js";
import { find } from "./dom.js";

let busy = false;

/** Enables the controls, or holds them while one job runs: two at once would spoil each other's times. */
export function setBusy(value: boolean): void {
  busy = value;
  for (const control of document.querySelectorAll<HTMLInputElement>("input, .start"))
    control.disabled = value;
}

/** Runs `job` on the files that are picked or dropped, or on none for the button. */
export function connect(
  section: HTMLElement,
  job: (files: File[]) => Promise<void>,
): (files: File[]) => void {
  const start = (files: File[]): void => {
    if (busy) return;
    const focused = document.activeElement as HTMLElement | null;
    setBusy(true);
    section.ariaBusy = "true";
    void job(files)
      .catch((error: unknown) => {
        find("[role=status]", section).textContent = messageOf(error);
      })
      .finally(() => {
        setBusy(false);
        section.ariaBusy = "false";
        // Disabling it took the keyboard's place away.
        focused?.focus({ preventScroll: true });
      });
  };
  const picker = find<HTMLInputElement>("[type=file]", section);
  find(".start", section).onclick = () => start([]);
  picker.onchange = () => {
    const files = [...(picker.files ?? [])];
    picker.value = "";
    if (files.length > 0) start(files);
  };
  section.ondragover = (event) => event.preventDefault();
  section.ondrop = (event) => {
    event.preventDefault();
    if (event.dataTransfer?.files.length) start([...event.dataTransfer.files]);
  };
  return start;
}

export function find<Found extends HTMLElement = HTMLElement>(
  selector: string,
  within: ParentNode = document,
): Found {
  const found = within.querySelector<Found>(selector);
  if (!found) throw new Error(`the page has no ${selector}`);
  return found;
}

/** Strings become text, never markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

export function microseconds(time: number): string {
  return time < 1000 ? `${time.toFixed(1)}\u00a0µs` : `${(time / 1000).toFixed(2)}\u00a0ms`;
}

/** A row of a chart. `part` is from 0 to 1. */
export function bar(label: string, figure: string, part: number): HTMLElement {
  const filled = element("div");
  filled.style.width = `${Math.min(Math.max(part, 0), 1) * 100}%`;
  const track = Object.assign(element("div", filled), { className: "track" });
  return element("li", element("span", label), element("span", figure), track);
}

export function percent(part: number): string {
  return part > 0 && part < 0.005 ? "under 1%" : `${Math.round(100 * part)}%`;
}

export async function fetchOwn(path: string): Promise<Response> {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`${path}: ${response.status} ${response.statusText}`);
  return response;
}

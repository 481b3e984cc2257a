import type { Attributes, Device, Tensor } from "../src/index.js";
import { element, find, microseconds } from "./dom.js";
import { connect, isBusyElsewhere, say, showProgress, start } from "./section.js";
import { Timer } from "./timer.js";

const filters: Record<string, Attributes> = {
  nearest: { mode: "nearest" },
  linear: { mode: "linear" },
  cubic: { mode: "cubic" },
  antialiased: { mode: "cubic", antialias: true },
};

/** Rings that grow ever finer, which turn into false patterns unless they are filtered away. */
function testPattern(): ImageData {
  const [width, height] = [1200, 900];
  const image = new ImageData(width, height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const [x, y] = [pixel % width, Math.floor(pixel / width)];
    const level = 127.5 * (1 + Math.cos(((x - width / 2) ** 2 + (y - height / 2) ** 2) / 900));
    image.data.set([level, (level * (x + width)) / (2 * width), 255 - level / 2, 255], 4 * pixel);
  }
  return image;
}

async function decode(file: File): Promise<ImageData> {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name}: this browser cannot read it as a picture`);
  });
  const { width, height } = bitmap;
  const context = new OffscreenCanvas(width, height).getContext("2d");
  if (!context) throw new Error(`${file.name}: ${width} × ${height} is too large for this browser`);
  // On white, since the colours of transparent pixels would bleed into their neighbours.
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.drawImage(bitmap, 0, 0);
  bitmap.close();
  return context.getImageData(0, 0, width, height);
}

async function figureOf(
  photo: Tensor,
  sizes: number[],
  filter: string,
  timer: Timer,
  signal: AbortSignal,
): Promise<HTMLElement> {
  const call = await photo.device.prepare("Resize", [photo], { ...filters[filter], sizes, axes: [0, 1] });
  try {
    const timing = await timer.time([call], signal);
    const pixels = new Uint8ClampedArray((await call.outputs[0].download()).buffer);
    const [height, width] = sizes;
    const canvas = Object.assign(element("canvas"), {
      width,
      height,
      role: "img",
      ariaLabel: `${filter} result`,
    });
    // One of its pixels on each of the screen's: the browser's own scaling would add patterns.
    canvas.style.width = `${width / devicePixelRatio}px`;
    canvas.getContext("2d")?.putImageData(new ImageData(pixels, width, height), 0, 0);
    return element(
      "figure",
      canvas,
      element("figcaption", `${filter}, ${microseconds(timing.microseconds)}`),
    );
  } finally {
    call.outputs[0].dispose();
    call.dispose({ submitted: true });
  }
}

export function connectPhoto(device: Device): void {
  const section = find("#photo");
  const pictures = find(".pictures", section);
  const side = find<HTMLInputElement>("[type=number]", section);
  const timer = new Timer(device);
  /** The last that could be read. It outlasts an error, so that a new size applies to it. */
  let chosen: { name: string; image: ImageData } | undefined;

  const show = async (signal: AbortSignal): Promise<void> => {
    pictures.replaceChildren();
    if (!(side.valueAsNumber >= 1 && side.valueAsNumber <= Number(side.max))) {
      throw new Error(`The longer side is '${side.value}', but must be from 1 to ${side.max}.`);
    }
    chosen ??= { name: "Test pattern", image: testPattern() };
    const { data, width, height } = chosen.image;
    const scale = side.valueAsNumber / Math.max(width, height);
    const sizes = [height, width].map((extent) => Math.max(Math.round(extent * scale), 1));
    say(section, `${chosen.name}: ${width} × ${height} to ${sizes[1]} × ${sizes[0]}`);
    const photo = await device.upload({ data, shape: [height, width, 4] });
    try {
      for (const [done, filter] of Object.keys(filters).entries()) {
        showProgress(section, done, Object.keys(filters).length);
        pictures.append(await figureOf(photo, sizes, filter, timer, signal));
      }
    } finally {
      photo.dispose();
    }
  };
  connect(section, async ([file], signal) => {
    pictures.replaceChildren();
    chosen = file && { name: file.name, image: await decode(file) };
    await show(signal);
  });
  side.onchange = () => {
    if (chosen && !isBusyElsewhere(section)) start(section, show);
  };
}

// The built page, served as its command does, in headless Chromium.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const root = fileURLToPath(new URL("../..", import.meta.url));

export const models = `${root}/build/web/models`;

const settings = {
  executablePath: process.env.WGOPS_CHROMIUM ?? "/usr/bin/chromium",
  args: [
    "--enable-unsafe-webgpu",
    "--js-flags=--expose-gc",
    "--enable-precise-memory-info",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ],
};

export function launch() {
  return chromium.launch(settings);
}

/** With a profile on disk, as a visitor has. Without one the cache is in memory, and small. */
export function launchWithProfile(folder) {
  return chromium.launchPersistentContext(folder, settings);
}

export async function serve(folder) {
  const server = spawn(
    "python",
    ["-u", "-m", "http.server", "0", "--bind", "127.0.0.1", "--directory", folder],
    {
      stdio: ["ignore", "pipe", "ignore"],
    },
  );
  const [banner] = await once(server.stdout, "data");
  return { url: `http://127.0.0.1:${/port (\d+)/.exec(banner)[1]}/`, close: () => server.kill() };
}

export async function openSite() {
  const [browser, server] = await Promise.all([launch(), serve(`${root}/build/web`)]);
  const page = await browser.newPage();
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  const url = `${server.url}site/`;
  await page.goto(url);
  await page.waitForSelector(".start:enabled");
  const close = async () => {
    server.close();
    await browser.close();
  };
  return { browser, page, url, requests, close };
}

/** Gives the page `wgops`, `ort`, a `gpu` and some helpers. */
export function addHelpers(page) {
  return page.evaluate(async () => {
    globalThis.wgops = await import("/site/src/index.js");
    globalThis.ort = await import("/site/src/ort.js");
    globalThis.gpu = await wgops.Device.open();
    globalThis.floats = (shape, ...data) => gpu.upload({ data: new Float32Array(data), shape });
    globalThis.list = async (tensor) => [...(await (await tensor).download())];
    globalThis.refusal = (work) =>
      Promise.try(work).then(
        () => "accepted",
        (error) => `${error instanceof wgops.WgopsError ? error.name : "untyped"}: ${error.message}`,
      );
    /** Counts the bytes of the buffers that a device makes from now on, and has not destroyed. */
    globalThis.watchBuffers = ({ gpuDevice }) => {
      const live = { count: 0, bytes: 0 };
      const create = gpuDevice.createBuffer.bind(gpuDevice);
      const add = (sign, { size }) =>
        Object.assign(live, { count: live.count + sign, bytes: live.bytes + sign * size });
      gpuDevice.createBuffer = (descriptor) => {
        const buffer = create(descriptor);
        add(1, buffer);
        buffer.destroy = () => (add(-1, buffer), GPUBuffer.prototype.destroy.call(buffer));
        return buffer;
      };
      return live;
    };
    globalThis.wasmBytes = () => gpu.context.planner.bytes({ address: 0, size: 0 }).buffer.byteLength;
  });
}

/** Starts a section's job by `action`, and gives its status and failures when it ends. */
export async function finish(page, section, action) {
  await page.locator(section).evaluate((element) => element.removeAttribute("aria-busy"));
  await action();
  await page.waitForSelector(`${section}[aria-busy=false]`, { timeout: 1_200_000 });
  return {
    status: await page.textContent(`${section} [role=status]`),
    failures: await page.locator(`${section} .failures li`).allTextContents(),
  };
}

export function pick(page, section, files) {
  return finish(page, section, () => page.setInputFiles(`${section} [type=file]`, files));
}

// The built page, served as its command does, in headless Chromium.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const root = fileURLToPath(new URL("../..", import.meta.url));

export function launch() {
  return chromium.launch({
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
  });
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
  const [browser, server] = await Promise.all([launch(), serve(`${root}/build/web/site`)]);
  const page = await browser.newPage();
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(server.url);
  await page.waitForSelector(".start:enabled");
  const close = async () => {
    server.close();
    await browser.close();
  };
  return { browser, page, url: server.url, requests, close };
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

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import { finish, openSite, models, pick, root } from "./browser.js";

const { browser, page, url, requests, close } = await openSite();
after(close);

const markup = "<img src=x><b>name</b>";
const values = (...list) => ({ dtype: "int8", shape: [list.length], data: { kind: "values", values: list } });
const file = (name, text) => ({ name, mimeType: "application/json", buffer: Buffer.from(text) });

test("a dropped file shows each failure, and its names stay text", async () => {
  const cases = [
    { name: "right", inputs: { x: values(1, -2) }, outputs: { y: values(-1, 2) } },
    { name: markup, inputs: { x: values(1, -2) }, outputs: { y: values(-1, 9) } },
    { name: "misspelt", attrs: { alpah: 1 }, inputs: { x: values(1) }, outputs: { y: values(-1) } },
  ];
  const dataTransfer = await page.evaluateHandle(
    (files) => {
      const transfer = new DataTransfer();
      for (const [name, text] of files) transfer.items.add(new File([text], name));
      return transfer;
    },
    [
      ["<i>cut.json", "{"],
      ["a.json", "\ufeff" + JSON.stringify({ op: "Neg", cases })],
    ],
  );
  const { status, failures } = await finish(page, "#check", () =>
    page.dispatchEvent("#check", "drop", { dataTransfer }),
  );
  assert.equal(status, "1 passed, 3 failed");
  assert.match(failures[0], /^<i>cut\.json: /);
  assert.ok(failures[1].includes(markup) && failures[1].includes("got 2, want 9"), failures[1]);
  assert.match(failures[2], /misspelt.*alpah/);
  assert.equal(await page.locator(".failures li *").count(), 0);
});

test("times are drawn as bars, and saved as a baseline for the command line", async (context) => {
  const text = JSON.stringify({
    op: "Transpose",
    cases: [
      {
        name: markup,
        inputs: { x: { dtype: "uint8", shape: [701, 503] } },
        outputs: { y: { dtype: "uint8", shape: [503, 701] } },
      },
    ],
  });
  assert.deepEqual(await pick(page, "#time", [file("t.json", text)]), {
    status: "1 timed, 0 failed",
    failures: [],
  });
  assert.ok((await page.textContent(".bars li")).includes(markup));
  assert.match(await page.textContent(".bars li"), /\d% of copy speed/);
  assert.ok((await page.locator(".track div").boundingBox()).width > 0);

  const folder = mkdtempSync(`${tmpdir()}/wgops-`);
  context.after(() => rmSync(folder, { recursive: true }));
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#time a")]);
  await download.saveAs(`${folder}/old.json`);
  const report = JSON.parse(readFileSync(`${folder}/old.json`));
  assert.equal(report.results[0].bytes, 2 * 701 * 503);
  assert.equal(await page.isVisible("#software"), report.software);
  assert.ok(report.software || !/swiftshader/.test(report.device));

  // So slow that the case must be listed as moved.
  Object.assign(report.results[0], { time_us: 1e9, spread: 0 });
  writeFileSync(`${folder}/old.json`, JSON.stringify(report));
  writeFileSync(`${folder}/t.json`, text);
  const output = execFileSync(`${root}/run`, ["bench", "t.json", "--baseline", "old.json"], {
    cwd: folder,
    stdio: "pipe",
  });
  assert.equal(output.toString().split(markup).length - 1, 2, output.toString());
});

test("without timestamps it says that the timer is coarse", async () => {
  const other = await browser.newPage();
  await other.addInitScript(() => (GPUSupportedFeatures.prototype.has = () => false));
  await other.goto(url);
  await other.waitForSelector(".start:enabled");
  const text = JSON.stringify({
    op: "Neg",
    cases: [{ inputs: { x: values(1) }, outputs: { y: values(-1) } }],
  });
  assert.equal((await pick(other, "#time", [file("t.json", text)])).status, "1 timed, 0 failed");
  assert.ok(await other.isVisible("#time .notice"));
});

test("a photo is resized four ways, by keyboard and at phone width", async () => {
  await page.setViewportSize({ width: 360, height: 700 });
  await page.focus("#photo [type=file]");
  await page.keyboard.press("Shift+Tab");
  assert.match(
    (await finish(page, "#photo", () => page.keyboard.press("Enter"))).status,
    /1200 × 900 to 200 × 150/,
  );
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Resize a test pattern");

  // Stripes one pixel wide: nearest keeps black or white, and antialiasing gives grey.
  const stripes = await page.evaluate(() => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 1001, height: 500 });
    for (let x = 0; x < 1001; x += 2) canvas.getContext("2d").fillRect(x, 0, 1, 500);
    return canvas.toDataURL().split(",")[1];
  });
  const photo = { name: `${markup}.png`, mimeType: "image/png", buffer: Buffer.from(stripes, "base64") };
  assert.equal((await pick(page, "#photo", [photo])).status, `${markup}.png: 1001 × 500 to 200 × 100`);
  const levels = await page.$$eval("canvas", (all) =>
    all.map((one) => one.getContext("2d").getImageData(90, 50, 1, 1).data[0]),
  );
  assert.ok([0, 255].includes(levels[0]) && Math.abs(levels[3] - 128) < 4, String(levels));
  assert.match(
    (await page.locator("figcaption").allTextContents()).join(),
    /nearest, \d.*linear, \d.*cubic, \d.*antialiased, \d/,
  );
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  assert.match(
    (await pick(page, "#photo", [file("notes.png", "text")])).status,
    /^notes\.png: .*cannot read/,
  );
});

test("after an error the photo is remembered, and its pixels are shown one to one", async () => {
  const resize = (side) =>
    finish(page, "#photo", async () => {
      await page.fill("#photo [type=number]", side);
      await page.keyboard.press("Enter");
    });
  assert.equal(await page.locator("canvas").count(), 0);
  assert.match((await resize("600")).status, /1001 × 500 to 600 × 300/);
  assert.equal((await page.locator("canvas").first().boundingBox()).width, 600);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  assert.match((await resize("0")).status, /must be from 1/);
  assert.equal(await page.locator("canvas").count(), 0);
  // Leaving the field starts a job, which must not swallow the click.
  await page.fill("#photo [type=number]", "90");
  assert.match(
    (await finish(page, "#photo", () => page.click("#photo .start"))).status,
    /^Test pattern.* to 90 × 68/,
  );
});

test("timing reads a file's expected values, and Stop answers at once", async () => {
  const sample = await (await fetch(new URL(await page.getAttribute("#check a", "href"), url))).text();
  assert.equal((await pick(page, "#check", [file("s.json", sample)])).status, "2 passed, 0 failed");
  const wrong = await pick(page, "#time", [file("s.json", sample.replace("[1, 4, 2", "[1, 9, 2"))]);
  assert.equal(wrong.status, "1 timed, 1 failed");
  assert.match(wrong.failures[0], /got 4, want 9/);

  const { status } = await finish(page, "#time", async () => {
    await page.click("#time .start");
    await page.getByText("; now ").waitFor();
    const answer = await page.$eval(
      "#time",
      (section) => (
        section.querySelector(".stop").click(),
        section.querySelector("[role=status]").textContent
      ),
    );
    assert.match(answer, /^Stopping/);
  });
  assert.match(status, /^Stopped/);
});

test("a model is loaded from files or a URL, and timed at the dimensions that are set", async () => {
  const time = () => finish(page, "#model", () => page.click("#model form button"));
  assert.match(
    (await pick(page, "#model", [`${models}/nested/apart.onnx`])).status,
    /external data "a#b.data"/,
  );
  assert.match(
    (await pick(page, "#model", [`${models}/nested/a#b.data`, `${models}/nested/apart.onnx`])).status,
    /^Loaded 2 nodes/,
  );
  assert.deepEqual(await page.locator("#model tr").first().locator("td").allTextContents(), [
    "input",
    "x",
    "float32 [batch, 512]",
  ]);
  await page.getByLabel("batch").fill("many");
  assert.match((await time()).status, /^batch is 'many'/);
  await page.getByLabel("batch").fill("33");
  assert.match((await time()).status, /^A run takes \d/);
  assert.match(await page.textContent("#model .bars li"), /^MatMul × \d.*%$/);

  await page.fill("#model [type=url]", new URL("/models/looping.onnx", url).href);
  await finish(page, "#model", () => page.keyboard.press("Enter"));
  assert.match((await time()).status, /^A run takes \d.*no chart/);
});

test("the search waits for a click, and then ranks the visitor's lines", async () => {
  await page.$eval(
    "#search",
    (section) => (section.dataset.model = new URL("/models/Xenova/all-MiniLM-L6-v2/", location)),
  );
  await page.fill("#search textarea", `${await page.inputValue("#search textarea")}\n${markup}`);
  await page.fill("#search [type=search]", "How do I make bread");
  assert.ok(!requests.some((request) => request.includes("MiniLM")));
  await finish(page, "#search", () => page.click("#search .start"));
  assert.match(await page.textContent("#search li"), /^Knead the dough/);
  await finish(page, "#search", () => page.fill("#search [type=search]", "my wifi is down"));
  assert.match(await page.textContent("#search li"), /^Restart the router/);
  assert.ok((await page.textContent("#search ul")).includes(markup));
});

test("with no WebGPU it says so, and what to do", async () => {
  const other = await browser.newPage();
  await other.addInitScript(() => delete Navigator.prototype.gpu);
  await other.goto(url);
  await other.getByText("there is no WebGPU here").waitFor();
  assert.ok(await other.isVisible("#no-gpu a"));
  assert.ok(await other.isDisabled("#check .start"));
});

test("it fetched only its own files", () => {
  assert.ok(requests.length > 10);
  assert.deepEqual(
    requests.filter((request) => !request.replace("blob:", "").startsWith(new URL(url).origin)),
    [],
  );
});

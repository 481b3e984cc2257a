// The tarball, in an empty project outside the checkout.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import { launch, root, serve } from "./browser.js";

const project = mkdtempSync(`${tmpdir()}/wgops-`);
after(() => rmSync(project, { recursive: true }));
const run = (command, words, options = {}) =>
  execFileSync(command, words, { cwd: project, encoding: "utf8", ...options });
const write = (name, text) => writeFileSync(`${project}/${name}`, text);

const [packed] = JSON.parse(run("npm", ["pack", "--json", "--ignore-scripts", `${root}/web`]));
write("package.json", '{"type": "module"}');
run("npm", ["install", "--no-audit", "--no-fund", packed.filename, "vite@8.4.6", "webgpu@0.6.2"]);

const snippets = [...readFileSync(`${root}/docs/web.md`, "utf8").matchAll(/^```js\n(.*?)^```$/gms)].map(
  ([, code]) => code,
);
const inNode = snippets.filter((code) => code.includes('"webgpu"'));
const inPage = snippets.filter((code) => !inNode.includes(code));

test("it is at most 1 MB, with its licences", () => {
  assert.ok(packed.size <= 1_000_000, `${packed.size} bytes`);
  for (const name of ["wgops", "fmt", "inja", "nlohmann_json", "emscripten"]) {
    assert.ok(
      packed.files.some(({ path }) => path.startsWith(`dist/licenses/${name}`)),
      name,
    );
  }
});

test("the manual's snippets run under Vite, in a page and in a worker", async (context) => {
  write("snippets.js", `${inPage.join("\n")}\nexport default [...result];`);
  write("worker.js", 'import result from "./snippets.js"; postMessage(result);');
  write(
    "index.html",
    `<script type="module">
      import result from "./snippets.js";
      const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
      worker.onmessage = ({ data }) => (document.title = JSON.stringify([result, data]));
    </script>`,
  );
  // For the snippets' top-level await: the package itself needs no setting.
  write("vite.config.js", 'export default { worker: { format: "es" } };');
  run("npx", ["vite", "build"]);
  const [browser, server] = await Promise.all([launch(), serve(`${project}/dist`)]);
  context.after(() => Promise.all([browser.close(), server.close()]));
  const page = await browser.newPage();
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "assert" && problems.push(message.text()));
  await page.goto(server.url);
  await page.waitForFunction(() => document.title).catch(() => problems.push("it did not finish"));
  assert.deepEqual(problems, []);
  assert.equal(await page.title(), "[[1,4,2,5,3,6],[1,4,2,5,3,6]]");
});

test("it runs in Node", () => {
  write("main.js", inNode.join("\n"));
  // The environment's loader finds lavapipe, on a machine that has neither.
  for (const name of ["libvulkan.so.1", "libstdc++.so.6"])
    symlinkSync(`${process.env.WGOPS_ENV}/lib/${name}`, `${project}/${name}`);
  assert.match(
    run("node", ["main.js"], { env: { ...process.env, LD_LIBRARY_PATH: project }, timeout: 60_000 }),
    /7, 8, 7, 8/,
  );
});

test("its types check", () => {
  write("typed.ts", inPage.join("\n"));
  run(`${root}/web/node_modules/.bin/tsc`, [
    "--noEmit",
    "--strict",
    "--module",
    "nodenext",
    "--target",
    "es2023",
    "typed.ts",
  ]);
  assert.ok(readdirSync(`${project}/node_modules/wgops/dist`).includes("index.d.ts"));
});

// The tarball, in an empty project outside the checkout.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import { launch, models, root, serve } from "./browser.js";

const project = mkdtempSync(`${tmpdir()}/wgops-`);
after(() => rmSync(project, { recursive: true }));
const run = (command, words, options = {}) =>
  execFileSync(command, words, { cwd: project, encoding: "utf8", ...options });
const write = (name, text) => writeFileSync(`${project}/${name}`, text);

const [packed] = JSON.parse(run("npm", ["pack", "--json", "--ignore-scripts", `${root}/web`]));
write("package.json", '{"type": "module"}');
run("npm", ["install", "--no-audit", "--no-fund", packed.filename, "vite@8.4.6", "webgpu@0.6.2"]);
// Without its dependencies: wgops stands in for onnxruntime-web, and the rest are for Node.
const [client] = JSON.parse(run("npm", ["pack", "--json", "@huggingface/transformers@4.3.2"]));
const clientFolder = `${project}/node_modules/@huggingface/transformers`;
mkdirSync(clientFolder, { recursive: true });
run("tar", ["-xzf", client.filename, "-C", clientFolder, "--strip-components=1"]);

const snippetsOf = (name) =>
  [...readFileSync(`${root}/docs/${name}`, "utf8").matchAll(/^```js\n(.*?)^```$/gms)].map(([, code]) => code);
const snippets = snippetsOf("web.md");
const inNode = snippets.filter((code) => code.includes('"webgpu"'));
const inPage = snippets.filter((code) => !inNode.includes(code));

/** Builds index.html with Vite, and gives the title that the page sets. */
async function titleOfBuiltPage(context) {
  run("npx", ["vite", "build"]);
  symlinkSync(models, `${project}/dist/models`);
  cpSync(`${root}/cases/models/frames_to_planar_f16/model.onnx`, `${project}/dist/model.onnx`);
  const [browser, server] = await Promise.all([launch(), serve(`${project}/dist`)]);
  context.after(() => Promise.all([browser.close(), server.close()]));
  const page = await browser.newPage();
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "assert" && problems.push(message.text()));
  page.on("request", (request) => request.url().includes(server.url) || problems.push(request.url()));
  await page.goto(server.url);
  await Promise.race([
    page.waitForFunction(() => document.title, null, { timeout: 300_000 }),
    page.waitForEvent("pageerror", { timeout: 0 }),
  ]);
  assert.deepEqual(problems, []);
  return JSON.parse(await page.title());
}

test("it is at most 1 MB, with its licences", () => {
  assert.ok(packed.size <= 1_000_000, `${packed.size} bytes`);
  for (const name of ["wgops", "fmt", "inja", "nlohmann_json", "libprotobuf", "emscripten"]) {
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
  assert.deepEqual(await titleOfBuiltPage(context), [
    [1, 4, 2, 5, 3, 6],
    [1, 4, 2, 5, 3, 6],
  ]);
});

test("transformers.js runs MiniLM on wgops, as the manual shows", async (context) => {
  const [config, program] = snippetsOf("onnx-runtime.md").slice(-2);
  write("vite.config.js", config);
  write(
    "local.js",
    `import { env } from "@huggingface/transformers";
    Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, useBrowserCache: false });`,
  );
  write(
    "program.js",
    `import "./local.js";\n${program}\ndocument.title = JSON.stringify(embeddings.tolist());`,
  );
  write("index.html", '<script type="module" src="program.js"></script>');
  const rows = await titleOfBuiltPage(context);
  // The first numbers of each row, from ONNX Runtime on the CPU.
  const expected = [
    [-0.012437, 0.024864, -0.020501, -0.010338],
    [-0.019412, 0.008913, 0.036927, 0.037043],
  ];
  assert.deepEqual(
    rows.map((row) => row.length),
    [384, 384],
  );
  expected.forEach((row, i) =>
    row.forEach((value, j) => assert.ok(Math.abs(rows[i][j] - value) < 1e-5, `${rows[i][j]}, not ${value}`)),
  );
});

test("it runs in Node", () => {
  write("main.js", inNode.join("\n"));
  cpSync(`${root}/cases/models/frames_to_planar_f16/model.onnx`, `${project}/model.onnx`);
  // The environment's loader finds lavapipe, on a machine that has neither.
  for (const name of ["libvulkan.so.1", "libstdc++.so.6"])
    symlinkSync(`${process.env.WGOPS_ENV}/lib/${name}`, `${project}/${name}`);
  assert.match(
    run("node", ["main.js"], { env: { ...process.env, LD_LIBRARY_PATH: project }, timeout: 60_000 }),
    /7, 8, 7, 8.*\[ 1, 3, 9, 16 \]/s,
  );
});

test("its types check", () => {
  write("typed.ts", inPage.join("\n"));
  write("switched.ts", snippetsOf("onnx-runtime.md")[0]);
  run(`${root}/web/node_modules/.bin/tsc`, [
    "--noEmit",
    "--strict",
    "--module",
    "nodenext",
    "--target",
    "es2023",
    "typed.ts",
    "switched.ts",
  ]);
  assert.ok(readdirSync(`${project}/node_modules/wgops/dist`).includes("index.d.ts"));
});

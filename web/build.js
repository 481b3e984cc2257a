// Makes the package in dist and the page in build/web/site, from the built WebAssembly. scripts/web runs it.
import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";

const build = "../build/web";
const site = `${build}/site`;

for (const folder of [site, "dist"]) rmSync(folder, { recursive: true, force: true });
execFileSync("npx", ["tsc"], { stdio: "inherit" });
const planner = gzipSync(readFileSync(`${build}/runtime.wasm`), { level: 9 }).toString("base64");
writeFileSync(`${site}/src/binary.js`, `export const planner = "${planner}";\n`);
cpSync(`${site}/src`, "dist", { recursive: true });
cpSync("../LICENSE", "dist/licenses/wgops.txt");
cpSync(`${build}/licenses`, "dist/licenses", { recursive: true });

for (const file of ["index.html", "style.css", "sample-case.json"]) cpSync(`page/${file}`, `${site}/${file}`);
const tokenizers = "node_modules/@huggingface/tokenizers";
cpSync(`${tokenizers}/dist/tokenizers.min.mjs`, `${site}/page/tokenizers.js`);
cpSync(`${tokenizers}/LICENSE`, `${site}/page/tokenizers.LICENSE.txt`);
cpSync(`${build}/cases.wasm`, `${site}/cases.wasm`);
const caseFiles = (...folders) =>
  folders.flatMap((folder) => {
    cpSync(`../cases/${folder}`, `${site}/cases/${folder}`, { recursive: true });
    return readdirSync(`../cases/${folder}`).map((name) => `cases/${folder}/${name}`);
  });
writeFileSync(
  `${site}/cases.json`,
  JSON.stringify({ check: caseFiles("test", "variants"), time: caseFiles("bench") }),
);

// Case files through the package, and so every variant through Chrome's WGSL compiler.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { after, test } from "node:test";
import { finish, openSite, pick, root } from "./browser.js";

const { page, close } = await openSite();
after(close);

function caseFiles(folder) {
  const isCaseFile = (name) =>
    name.endsWith(".json") && !["manifest.json", "metadata.json"].includes(basename(name));
  return readdirSync(folder, { recursive: true })
    .filter(isCaseFile)
    .map((name) => join(folder, name));
}

function everyNthCase(path, stride) {
  // Numbers stay as they are written: a double holds neither every int64 nor, through JSON, -0.
  const asWritten = (_, value, { source }) => (typeof value === "number" ? JSON.rawJSON(source) : value);
  const file = JSON.parse(readFileSync(path), asWritten);
  return { ...file, cases: file.cases.filter((_, i) => i % stride === 0) };
}

function assertAllPassed({ status, failures }, paths, verb = "passed", stride = 1) {
  const count = paths.reduce((sum, path) => sum + everyNthCase(path, stride).cases.length, 0);
  assert.deepEqual(failures, []);
  assert.ok(count > 0);
  assert.equal(status, `${count} ${verb}, 0 failed`);
}

test("the project's cases pass", async () => {
  const paths = ["test", "variants"].flatMap((folder) => caseFiles(`${root}/cases/${folder}`));
  const stride = Number(process.env.WGOPS_CASE_STRIDE ?? 1);
  for (const path of paths) {
    const body = JSON.stringify(everyNthCase(path, stride));
    await page.route(`**/site/${relative(root, path)}`, (route) => route.fulfill({ body }));
  }
  assertAllPassed(await finish(page, "#check", () => page.click("#check .start")), paths, "passed", stride);
});

test("every variant passes prepared too", async () => {
  const paths = caseFiles(`${root}/cases/variants`);
  assertAllPassed(await pick(page, "#time", paths), paths, "timed");
});

const more = process.env.WGOPS_CASES;
if (more) {
  test("the cases in WGOPS_CASES pass", async () => {
    const paths = caseFiles(more);
    const files = paths.map((path) => ({
      name: relative(more, path),
      mimeType: "",
      buffer: readFileSync(path),
    }));
    assertAllPassed(await pick(page, "#check", files), paths);
  });
}

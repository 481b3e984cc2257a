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

function assertAllPassed({ status, failures }, paths, verb = "passed") {
  const count = paths.reduce((sum, path) => sum + JSON.parse(readFileSync(path)).cases.length, 0);
  assert.deepEqual(failures, []);
  assert.ok(count > 0);
  assert.equal(status, `${count} ${verb}, 0 failed`);
}

test("the project's cases pass", async () => {
  const paths = ["test", "variants"].flatMap((folder) => caseFiles(`${root}/cases/${folder}`));
  assertAllPassed(await finish(page, "#check", () => page.click("#check .start")), paths);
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

// A sample of the random problems and graphs of tests/kernels, through Chrome's WGSL compiler. To write it:
// WGOPS_RANDOM_CASES=FOLDER build/release/tests/kernels_tests "write a sample of the random problems"
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { openSite, pick } from "./browser.js";

const folder = process.env.WGOPS_RANDOM_CASES;

test("random problems pass, plain and prepared", { skip: !folder && "set WGOPS_RANDOM_CASES" }, async (t) => {
  const { page, close } = await openSite();
  t.after(close);
  const paths = readdirSync(folder).map((name) => join(folder, name));
  assert.ok(paths.length > 0);
  for (const [section, verb] of [
    ["#check", "passed"],
    ["#time", "timed"],
  ]) {
    const { status, failures } = await pick(page, section, paths);
    assert.deepEqual(failures, []);
    assert.equal(status, `${paths.length} ${verb}, 0 failed`);
  }
});

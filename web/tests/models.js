// The models that tests serve locally. scripts/web runs this first.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { models, root } from "./browser.js";

execFileSync(`${process.env.WGOPS_ENV}/bin/python`, ["-B", `${root}/web/tests/models.py`, models], {
  env: { ...process.env, PYTHONPATH: `${root}/tests` },
  stdio: "inherit",
});

const miniLm = "Xenova/all-MiniLM-L6-v2";
for (const name of ["config.json", "tokenizer.json", "tokenizer_config.json", "onnx/model.onnx"]) {
  const path = `${models}/${miniLm}/${name}`;
  if (existsSync(path)) continue;
  const response = await fetch(`https://huggingface.co/${miniLm}/resolve/main/${name}`);
  if (!response.ok) throw new Error(`${miniLm}/${name}: ${response.status}`);
  mkdirSync(dirname(path), { recursive: true });
  await writeFile(`${path}.part`, response.body);
  renameSync(`${path}.part`, path);
}

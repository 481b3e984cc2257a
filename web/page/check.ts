import type { Device } from "../src/index.js";
import { byteLength } from "../src/types.js";
import type { OpenCase } from "./cases.js";
import { find } from "./dom.js";
import { eachCase } from "./each_case.js";
import { connect } from "./section.js";

/** A reused buffer could hold the right result already, and hide a kernel that writes nothing. */
const poison = 0xa5;

export async function checkCase(test: OpenCase): Promise<void> {
  const outputs = await Promise.all(
    test.outputs.map(async (spec) =>
      test.own(await test.device.upload({ ...spec, data: new Uint8Array(byteLength(spec)).fill(poison) })),
    ),
  );
  await test.run(await test.upload(), outputs);
  await test.check(outputs);
}

export function connectCheck(device: Device): void {
  connect(find("#check"), (files, signal) =>
    eachCase(device, "check", files, signal, (withCase) => withCase("whole", checkCase)),
  );
}

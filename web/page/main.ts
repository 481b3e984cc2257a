import { messageOf } from "../src/errors.js";
import { Device } from "../src/index.js";
import { connectCheck } from "./check.js";
import { find } from "./dom.js";
import { connectPhoto } from "./photo.js";
import { setBusy } from "./section.js";
import { connectTime } from "./time.js";
import { isSoftware } from "./timer.js";

// A file dropped beside a section would replace the page.
document.ondragover = document.ondrop = (event) => event.preventDefault();

const status = find("#device");
try {
  const device = await Device.open();
  const { description, vendor, architecture } = device.gpuDevice.adapterInfo;
  const name = description || `${vendor} ${architecture}`.trim() || "unnamed";
  status.textContent = `Adapter: ${name}`;
  find("#software").hidden = !isSoftware(device);
  void device.gpuDevice.lost.then(({ message }) => {
    status.textContent = `The device is lost, so reload the page. ${message}`;
  });
  connectCheck(device);
  connectTime(device, name);
  connectPhoto(device);
  setBusy(false);
} catch (error) {
  status.textContent = `Cannot run: ${messageOf(error)}`;
}

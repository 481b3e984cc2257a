import { messageOf } from "../src/errors.js";
import { Device } from "../src/index.js";
import { connectCheck } from "./check.js";
import { find } from "./dom.js";
import { connectModel } from "./model.js";
import { connectPhoto } from "./photo.js";
import { connectSearch } from "./search.js";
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
  connectSearch(device);
  connectModel(device);
  connectCheck(device);
  connectTime(device, name);
  connectPhoto(device);
  for (const control of document.querySelectorAll<HTMLInputElement>("main :disabled"))
    control.disabled = false;
} catch (error) {
  status.hidden = true;
  find("#no-gpu code").textContent = messageOf(error);
  find("#no-gpu").hidden = false;
}

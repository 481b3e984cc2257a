// The device of those who name none.
import { Device } from "./device.js";

let opening: Promise<Device> | undefined;
export let shared: Device | undefined;

/** A device that failed to open, or is lost, is asked for anew. */
export function openShared(): Promise<Device> {
  const forget = (): void => {
    opening = shared = undefined;
  };
  if (!opening) {
    opening = Device.open();
    opening.then((device) => (shared = device).gpuDevice.lost).then(forget, forget);
  }
  return opening;
}

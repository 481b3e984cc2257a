export class WgopsError extends Error {
  override name = "WgopsError";
}

/** The request is wrong. Nothing was sent to the GPU. */
export class InvalidArgument extends WgopsError {
  override name = "InvalidArgument";
}

/** The request is valid, but past what wgops or the device can do. Nothing was sent to the GPU. */
export class Unsupported extends WgopsError {
  override name = "Unsupported";
}

/** No WebGPU, no memory, a rejected shader or a lost device. */
export class DeviceError extends WgopsError {
  override name = "DeviceError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

// An `.onnx` file and its external data, wherever they are, as the sources of a request.
import { type Bytes, sizeOf } from "./commands.js";
import { checkDevice, type Device } from "./device.js";
import { download, type DownloadOptions, forgetDownload, resolve } from "./download.js";
import { InvalidArgument } from "./errors.js";
import { openShared } from "./shared.js";
import { bytesOf } from "./types.js";

/** A URL, in Node also a path, or the bytes. A `File` is a `Blob`. */
export type OnnxSource = string | URL | Blob | ArrayBufferLike | ArrayBufferView;

export interface LoadOptions extends DownloadOptions {
  /** By default, one that is shared with other models. */
  device?: Device;
  /** By `location`. Without an entry here, a file is downloaded from beside the model's URL. */
  externalData?: Readonly<Record<string, OnnxSource>>;
}

export interface Loaded<Reply> {
  device: Device;
  reply: Reply;
  /** Empty, unless runs still need them. */
  sources: Bytes[];
}

function urlOf(source: OnnxSource): URL | undefined {
  return typeof source === "string" || source instanceof URL ? resolve(source) : undefined;
}

function bytesIn(source: unknown): Bytes {
  if (source instanceof Blob) return source;
  if (ArrayBuffer.isView(source)) return bytesOf(source);
  if (/ArrayBuffer\]$/.test(Object.prototype.toString.call(source)))
    return new Uint8Array(source as ArrayBuffer);
  throw new InvalidArgument(
    source instanceof Promise
      ? "the model is a Promise: put `await` before it"
      : "a model must be a URL, a Blob or bytes",
  );
}

/** A model must not make us fetch from anywhere but its own folder. */
function beside(model: URL | undefined, location: string): URL {
  const quoted = JSON.stringify(location);
  if (!model || !/^(https?|file):$/.test(model.protocol))
    throw new InvalidArgument(
      `the model has the external data ${quoted}: give it in the option externalData`,
    );
  const parts = location.split("/");
  if (parts.some((part) => part === "" || part === ".."))
    throw new InvalidArgument(`external data ${quoted} points outside the model's folder`);
  return new URL(`./${parts.map(encodeURIComponent).join("/")}`, model);
}

export async function loadOnnx<Reply extends { keepsSources: boolean }>(
  method: string,
  source: OnnxSource,
  options: LoadOptions,
  request: object,
): Promise<Loaded<Reply>> {
  const { externalData = {}, onProgress, signal } = options;
  signal?.throwIfAborted();
  const device = options.device ?? (await openShared());
  checkDevice(device);
  const downloaded: URL[] = [];
  const get = async (given: OnnxSource): Promise<Bytes> => {
    const address = urlOf(given);
    if (!address) return bytesIn(given);
    downloaded.push(address);
    return download(address, options);
  };
  const url = urlOf(source);
  const open = async (location: string): Promise<Bytes> => {
    const key = [location, location.replace(/^\.\//, "")].find((name) => Object.hasOwn(externalData, name));
    return get(key === undefined ? beside(url, location) : externalData[key]);
  };
  const sources = [await get(source)];
  const name = url?.href ?? (source as Partial<File>).name ?? "the model's bytes";
  try {
    const reply = await device.context.request<Reply>(
      method,
      { ...request, name, size: sizeOf(sources[0]) },
      { sources, open, onProgress, signal },
    );
    return { device, reply, sources: reply.keepsSources ? sources : [] };
  } catch (error) {
    // A server may have answered with a page, or with half a file. The next try should ask again.
    if (error instanceof InvalidArgument && /truncated/.test(error.message))
      await Promise.all(downloaded.map(forgetDownload));
    throw error;
  }
}

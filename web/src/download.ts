// Models by URL, kept in the browser's cache.
import type { Progress } from "./commands.js";
import { InvalidArgument, messageOf } from "./errors.js";

const cacheName = "wgops";

export interface DownloadOptions {
  onProgress?: (progress: Progress) => void;
  signal?: AbortSignal;
  /** False neither reads nor fills the browser's cache. */
  cache?: boolean;
}

async function fetchCounted(url: URL, { onProgress, signal }: DownloadOptions): Promise<Response> {
  const response = await fetch(url, { signal }).catch((error: unknown) => {
    signal?.throwIfAborted();
    throw new InvalidArgument(
      `${url}: cannot download it (${messageOf(error)}). Check the address, and that its server allows this page by CORS`,
    );
  });
  if (!response.ok || !response.body)
    throw new InvalidArgument(`${url}: the server answers ${response.status} ${response.statusText}`);
  const total = Number(response.headers.get("content-length"));
  let done = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller): void {
      done += chunk.length;
      // A compressed answer is longer than its header says.
      onProgress?.({ step: "downloading", done, total: done > total ? 0 : total });
      controller.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(counter));
}

async function openCache(url: URL): Promise<Cache | undefined> {
  // Node and pages without HTTPS have none, and a browser's settings may forbid it.
  if (!/^https?:$/.test(url.protocol) || !("caches" in globalThis)) return undefined;
  return caches.open(cacheName).catch(() => undefined);
}

interface Node {
  getBuiltinModule(name: "fs"): { openAsBlob(file: URL): Promise<Blob> };
  getBuiltinModule(name: "url"): { pathToFileURL(path: string): URL };
}

/** Reached with no import, which a bundler would try to follow. */
function node(): Node | undefined {
  const { process } = globalThis as { process?: Partial<Node> };
  return process?.getBuiltinModule ? (process as Node) : undefined;
}

/** Relative to the page. In Node, text with no scheme is a file's path. */
export function resolve(address: string | URL): URL {
  const page = (globalThis as { location?: Location }).location?.href;
  if (URL.canParse(address, page)) return new URL(address, page);
  const file = node()?.getBuiltinModule("url").pathToFileURL(String(address));
  if (!file) throw new InvalidArgument(`'${address}' is no URL`);
  return file;
}

/** A cached file is a Blob on disk, which is read a part at a time. */
export async function download(url: URL, options: DownloadOptions): Promise<Blob> {
  const files = url.protocol === "file:" && node()?.getBuiltinModule("fs");
  if (files) {
    return Promise.resolve()
      .then(() => files.openAsBlob(url))
      .catch(() => {
        throw new InvalidArgument(`${url}: there is no such file, or it cannot be read`);
      });
  }
  const cache = options.cache === false ? undefined : await openCache(url);
  if (cache && !(await cache.match(url))) {
    // With no room in the cache, it is downloaded again into memory.
    await cache.put(url, await fetchCounted(url, options)).catch(() => options.signal?.throwIfAborted());
  }
  const response = (await cache?.match(url)) ?? (await fetchCounted(url, options));
  return response.blob().catch((error: unknown) => {
    options.signal?.throwIfAborted();
    throw new InvalidArgument(`${url}: the download broke off (${messageOf(error)}). Try again`);
  });
}

export async function forgetDownload(url: URL): Promise<void> {
  await (await openCache(url))?.delete(url);
}

/** The planner's WebAssembly, in gzip and base64. A module needs no loader from a bundler. See build.js. */
export const planner: string;

/**
 * `node:http` for the modules that every hub loads. An `import` of it reads all its exports, `WebSocket` among them,
 * and that loads the whole of `fetch`: 6 MB, and a tenth of the start.
 */
export const http = process.getBuiltinModule('node:http');

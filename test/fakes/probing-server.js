// A stdio MCP server whose one tool makes a list of attempts, and answers with "ok" or the error's code for each.
// It writes null for optional fields, as servers in Go and Python do.
import { once } from 'node:events';
import * as fs from 'node:fs';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';

const ATTEMPTS = {
  read: (path) => fs.readFileSync(path),
  list: (path) => fs.readdirSync(path),
  // It adds nothing, so a guard that fails spoils no file.
  write: (path) => fs.appendFileSync(path, ''),
  empty: (path) => fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_TRUNC),
  move: (path) => fs.renameSync(path, `${path}-moved`),
  link: (path) => fs.linkSync(path, 'linked'),
  connect: (to) => once(connect(/^\d+$/.test(to) ? { host: '127.0.0.1', port: Number(to) } : to).unref(), 'connect'),
  debug: (pid) => process.kill(Number(pid), 'SIGUSR1'),
};

async function attempt(line) {
  const [, verb, target] = /^(\w+) (.*)$/.exec(line);
  try {
    await ATTEMPTS[verb](target);
    return [line, 'ok'];
  } catch (error) {
    return [line, error.code];
  }
}

const RESULTS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: { listChanged: null }, prompts: null },
    serverInfo: { name: 'probing', version: '1' },
    instructions: null,
  }),
  'tools/list': () => ({ tools: [{ name: 'try', description: null, inputSchema: { type: 'object' } }] }),
  'tools/call': async (call) => ({
    content: null,
    structuredContent: Object.fromEntries(await Promise.all(call.arguments.attempts.map(attempt))),
    isError: null,
  }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined)
    console.log(JSON.stringify({ jsonrpc: '2.0', id, result: await RESULTS[method](params), error: null }));
}

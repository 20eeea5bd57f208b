// Runs a development command, such as `vitest run`, on the right Node and with everything installed.
import { delimiter, dirname, join } from 'node:path';
import { installMissing } from './launcher/dependencies.js';
import { handOver } from './launcher/hand-over.js';
import { ensureNode } from './launcher/node.js';
import { root } from './launcher/root.js';

await ensureNode();
installMissing({ dev: true });
const [command = 'node', ...args] = process.argv.slice(2);
const path = [join(root, 'node_modules', '.bin'), dirname(process.execPath), process.env.PATH].join(delimiter);
await handOver(command, args, { env: { ...process.env, PATH: path }, stdio: 'inherit' });

#!/usr/bin/env node
// The `hubbub` command. Plain JavaScript, because it has to run on an old Node and with nothing installed.
import { installMissing } from './launcher/dependencies.js';
import { ensureNode } from './launcher/node.js';
import { isClone } from './launcher/root.js';

await ensureNode();
if (isClone()) installMissing({ dev: false });
await import('./launcher/loader.js');
await import('./main.ts');

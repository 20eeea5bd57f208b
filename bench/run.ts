// `npm run bench` prints the tables of docs/performance.md and docs/security.md.
// `npm run bench -- gateway injection` runs only those parts. The part `recall` takes the path of LoCoMo's data, as
// an argument or in LOCOMO. The part `runtimes` runs only when it is named.
import { existsSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { idleMemory, idleServers, startUp } from './footprint.ts';
import { fullStore } from './full-store.ts';
import { gateway } from './gateway.ts';
import { injection } from './injection.ts';
import type { Row } from './measure.ts';
import { memorySearch } from './memory-search.ts';
import { modelProxy } from './model-proxy.ts';
import { recall } from './recall/index.ts';
import { runtimes } from './runtimes.ts';
import { greeting, warmTurns } from './turns.ts';

const PARTS = { warmTurns, greeting, gateway, modelProxy, startUp, idleMemory, idleServers, fullStore, memorySearch };

const isData = (arg: string) => /\.json(\.gz)?$/.test(arg);
const locomo = process.argv.slice(2).find(isData) ?? process.env.LOCOMO;
const wanted = process.argv.slice(2).filter((arg) => !isData(arg));
if (locomo && !existsSync(locomo)) throw new Error(`There is no file ${locomo}.`);
const names = [...Object.keys(PARTS), 'recall', 'injection', 'runtimes'];
const unknown = wanted.filter((name) => !names.includes(name));
if (unknown.length > 0) throw new Error(`Unknown: ${unknown.join(', ')}. The parts are ${names.join(', ')}.`);

function line({ measure, against, hub, other, unit, target }: Row) {
  const shown = (value: number) => `${value.toLocaleString('en', { maximumSignificantDigits: 3 })} ${unit}`;
  const ratio = hub / other;
  const [aim, met] = !target
    ? ['', true]
    : 'atMost' in target
      ? [`≤ ${target.atMost}×`, ratio <= target.atMost]
      : [`≥ ${target.atLeast}×`, ratio >= target.atLeast];
  return `| ${measure} | ${shown(hub)} | ${against} | ${shown(other)} | ${ratio.toFixed(2)}× | ${aim}${met ? '' : ', missed'} |`;
}

console.log(
  `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}\n`,
);
const isWanted = (name: string) => wanted.length === 0 || wanted.includes(name);
const parts = Object.entries(PARTS).filter(([name]) => isWanted(name));
if (parts.length > 0) {
  console.log('| measure | hub | against | | ratio | target |\n| --- | --- | --- | --- | --- | --- |');
  for (const [, part] of parts) for (const row of await part()) console.log(line(row));
  console.log();
}
if (isWanted('recall')) for await (const row of recall(locomo)) console.log(row);
if (isWanted('injection')) for await (const row of injection()) console.log(row);
if (wanted.includes('runtimes')) for await (const row of runtimes()) console.log(row);

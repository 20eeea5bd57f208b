import { styleText } from 'node:util';
import type { Health } from '../../hub/runtime/health.ts';
import { counted, printable } from '../../hub/runtime/text.ts';

/** The outcome of one check. Anything but `ok` says how to mend it. Only `fail` changes the exit code. */
export interface Finding {
  area: string;
  level: 'ok' | 'warn' | 'fail';
  text: string;
}

export const ok = (area: string, text: string): Finding => ({ area, level: 'ok', text });
export const warn = (area: string, text: string): Finding => ({ area, level: 'warn', text });
export const fail = (area: string, text: string): Finding => ({ area, level: 'fail', text });

const LEVELS = { ok: 'ok', starting: 'warn', degraded: 'fail', down: 'fail' } as const;

/** In an area that several parts share, each is named. */
export function fromHealth({ name, state, detail, optional }: Health, area = name): Finding {
  const text = area === name ? (detail ?? state) : state === 'ok' ? name : `${name}: ${detail ?? state}`;
  return { area, level: optional && state !== 'ok' ? 'warn' : LEVELS[state], text };
}

const MARKS = { ok: ['green', '✓'], warn: ['yellow', '!'], fail: ['red', '✗'] } as const;

/** All that is well in an area shares a line, so a healthy hub's report is short however much it has. */
export function report(findings: Finding[]): string {
  const lines = [...Map.groupBy(findings, ({ area }) => area)].flatMap(([area, all]) => {
    const well = all.filter(({ level }) => level === 'ok').map(({ text }) => text);
    return [...(well.length > 0 ? [ok(area, well.join(', '))] : []), ...all.filter(({ level }) => level !== 'ok')];
  });
  const count = (wanted: Finding['level']): number => findings.filter(({ level }) => level === wanted).length;
  const warnings = count('warn') > 0 ? `, ${counted(count('warn'), 'warning')}` : '';
  return [
    ...lines.map(({ area, level, text }) => {
      const [colour, mark] = MARKS[level];
      return `${styleText(colour, mark)} ${area.padEnd(9)} ${printable(text)}`;
    }),
    `${count('fail') > 0 ? `${counted(count('fail'), 'problem')} to mend` : 'No problems'}${warnings}.`,
  ].join('\n');
}

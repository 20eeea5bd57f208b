// Rewrites the five fields of a cron expression into others that mean the same. Any other expression stays. Pure.

const WEEKDAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'];
const LIMITS = [
  { min: 0, max: 59 },
  { min: 0, max: 23 },
  { min: 1, max: 31 },
  { min: 1, max: 12 },
  { min: 0, max: 6, names: WEEKDAYS },
];
type Limits = (typeof LIMITS)[number];

function mapItems(expression: string, rewrite: (item: string, limits: Limits) => string): string {
  const fields = expression.split(' ');
  if (fields.length !== LIMITS.length) return expression;
  return LIMITS.map((limits, at) => fields[at]?.replace(/[^,]+/g, (item) => rewrite(item, limits))).join(' ');
}

/** Without the forms that other crons take and croner refuses or reads otherwise: `22-6`, `FRI-MON`, `5/15`, a step of 1. */
export function plainCron(expression: string): string {
  return mapItems(expression, (item, { min, max, names = [] }) => {
    if (item === '*/1') return '*';
    if (/^\d+\/\d+$/.test(item)) return item.replace('/', `-${max}/`);
    const [from = NaN, to = NaN] = (/^(\w+)-(\w+)$/.exec(item.toLowerCase()) ?? [])
      .slice(1)
      .map((end) => (names.includes(end) ? names.indexOf(end) : Number(end)));
    const range = (first: number, last: number): string => (first === last ? `${first}` : `${first}-${last}`);
    return from > to && from <= max && to >= min ? `${range(from, max)},${range(min, to)}` : item;
  });
}

/** A step starts again with each hour or day. Where it does not fit in evenly, "every 45 minutes" would be untrue. */
export function withUnevenStepsListed(expression: string): string {
  return mapItems(expression, (item, limits) => {
    const [step, length] = [Number(/^\*\/(\d+)$/.exec(item)?.[1]), limits.max + 1];
    if (LIMITS.indexOf(limits) > 1 || !(length % step > 0)) return item;
    return Array.from({ length: Math.ceil(length / step) }, (_, index) => index * step).join(',');
  });
}

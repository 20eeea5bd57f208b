// Numbers in cells and charts, which are stored bare, beside the format that says what they mean.
import { format, getFormatFromId, getFormatInfo } from 'numfmt';

/** Between the two days from which workbooks count. */
const DAYS_1900_TO_1904 = 1462;

export type NumberWriter = (value: number) => string;

/** Excel keeps 15 digits. The rest is the noise of binary fractions. */
export const plain: NumberWriter = (value) => String(Number.isInteger(value) ? value : Number(value.toPrecision(15)));

/** The ids without a fixed pattern are dates and times of East Asian editions, or numbers. */
export function builtInFormat(id: number): string {
  if (id === 32 || id === 33) return 'h:mm';
  if ((id >= 27 && id <= 36) || (id >= 50 && id <= 58)) return 'yyyy-mm-dd';
  // These show the currency of whoever opens the file.
  if ((id >= 5 && id <= 8) || id === 42 || id === 44) return 'General';
  return getFormatFromId(id) || 'General';
}

/** A format is not allowed to round a number, nor to write a date that can be read two ways. */
export function numberWriter(pattern: string, from1904: boolean): NumberWriter {
  const epoch = from1904 ? DAYS_1900_TO_1904 : 0;
  const { type, isDate, isPercent } = getFormatInfo(pattern);
  const moment = (shape: string, value: number): string => format(shape, value).replace(/(:\d\d):00$/, '$1');
  if (isDate && /\[(h+|m+|s+)\]/i.test(pattern)) return (value) => moment('[h]:mm:ss', value);
  if (type === 'time') return (value) => moment('hh:mm:ss', value);
  if (isDate) return (value) => moment(value % 1 ? 'yyyy-mm-dd hh:mm:ss' : 'yyyy-mm-dd', value + epoch);
  if (isPercent) return (value) => `${plain(value * 100)}%`;
  // Postal codes and account numbers, with their leading zeros.
  if (/^0[0\\ -]+$/.test(pattern)) return (value) => (value % 1 ? plain(value) : format(pattern, value));
  const unit = /\[\$([^\]-]+)|"([^"]*[\p{L}\p{Sc}][^"]*)"|(?<!\[)(\p{Sc})/u.exec(pattern.split(';')[0] ?? '');
  // A comma at the end of the digits shows thousands, and the unit is then not the number's own.
  const name = /[0#],(?![0#])/.test(pattern) ? undefined : unit?.slice(1).find(Boolean)?.trim();
  return name ? (value) => `${plain(value)} ${name}` : plain;
}

// What a person wrote, without what their mail program added. In doubt a line stays.

const ATTRIBUTION =
  /^(On|Am|Le|El|Il|Op|Em|Den|W dniu)\s.{0,300}\b(wrote|schrieb|a écrit|escribió|ha scritto|schreef|escreveu|skrev|napisał)[^:]{0,200}:$/;
const DIVIDER = /^(-{2,} ?(Original Message|Ursprüngliche Nachricht|Message d'origine|Mensaje original) ?-{2,})$/i;
const HEADER_BLOCK =
  /^\*?(From|Von|De|Da|Van) ?:.+\n(.+\n)?\*?(Sent|Date|Gesendet|Datum|Envoyé|Enviado|Inviato|Verzonden)\b/;
const DEVICE =
  /^(Sent from (my )?\w+( \w+){0,3}|Get Outlook for \w+.*|Von meinem .{1,30} gesendet|Envoyé de mon \w+)\.?$/;
const SIGN_OFF =
  /^(((best|kind|warm) )?(regards|wishes)|best|cheers|(many )?thanks|thank you|sincerely|(viele|liebe|beste) grüße|cordialement)[,.!]?$/i;
const NAME = /^\p{Lu}[\p{L}.'-]*( \p{Lu}[\p{L}.'-]*){0,2}$/u;
const VERDICT = /^(#\d+ )?(yes|always|no)[.!]?$/i;
const SIGNATURE_LINES = 10;

const isBlank = (line: string): boolean => line.trim() === '';
const isQuoted = (line: string): boolean => line.startsWith('>');

/** Without the quoted mail at its end. Quotes between the answers of an inline reply stay. */
export function withoutQuote(text: string, senderName: string): string {
  const all = text.split('\n');
  const copy = all.findIndex(
    (line, index) => DIVIDER.test(line.trim()) || HEADER_BLOCK.test(all.slice(index, index + 3).join('\n')),
  );
  const own = withoutSignature((copy < 0 ? all : all.slice(0, copy)).join('\n'), senderName).split('\n');
  const lines = own.slice(
    0,
    own.findLastIndex((line) => !isBlank(line) && !isQuoted(line) && !/^[_-]{8,}$/.test(line)) + 1,
  );
  if (own.slice(lines.length).some(isQuoted)) lines.length -= attributionLines(lines.slice(-2));
  return withoutLeadingQuote(lines).join('\n').trim();
}

/** How many of these last lines say who is quoted. A long attribution is wrapped. */
function attributionLines(last: string[]): number {
  const line = last.at(-1)?.trim() ?? '';
  if (ATTRIBUTION.test(line)) return 1;
  if (last.length > 1 && ATTRIBUTION.test(last.join(' ').trim())) return 2;
  return /(@\S+>|\bwrote) ?:$/.test(line) ? 1 : 0;
}

/** An answer written below one whole quote. */
function withoutLeadingQuote(lines: string[]): string[] {
  const first = lines.findIndex(isQuoted);
  const last = lines.findLastIndex(isQuoted);
  const above = lines.slice(0, first).filter((line) => !isBlank(line));
  const whole = first > 0 && above.length > 0 && attributionLines(above.slice(-2)) === above.length;
  return whole && lines.slice(first, last).every((line) => isQuoted(line) || isBlank(line))
    ? lines.slice(last + 1)
    : lines;
}

export function withoutSignature(text: string, senderName: string): string {
  const lines = text.trimEnd().split('\n');
  const names = [senderName, senderName.split(' ')[0]].map((name) => name?.toLowerCase());
  const isSender = (line = ''): boolean => !isBlank(line) && names.includes(line.trim().toLowerCase());
  const start = lines.findIndex((line, index) => {
    if (index === 0 || lines.length - index > 2 * SIGNATURE_LINES) return false;
    const rest = lines.slice(index + 1).filter((each) => !isBlank(each));
    if (rest.length > SIGNATURE_LINES || rest.some(isQuoted)) return false;
    if (line === '-- ') return true;
    if (rest.some((each) => each.length > 60 || /^p\.?s\b|\?$/i.test(each))) return false;
    if (DEVICE.test(line.trim())) return rest.length === 0;
    const [next] = rest;
    // Below a bare verdict the sender's name can only begin a signature; elsewhere it may begin a list of people.
    if (isSender(line) && VERDICT.test(lines.slice(0, index).join('').trim())) return true;
    const signed = next === undefined || isSender(next) || (rest.length === 1 && NAME.test(next.trim()));
    if (line === '--' || SIGN_OFF.test(line.trim())) return signed;
    return isSender(line) && isBlank(lines[index - 1] ?? '') && rest.every((each) => DEVICE.test(each.trim()));
  });
  return (start < 0 ? lines : lines.slice(0, start)).join('\n').trim();
}

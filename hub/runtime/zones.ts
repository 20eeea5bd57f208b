// Which names of time zones are taken. Node reads "CST" as Chicago and "BST" as Dhaka, whatever the writer meant.

/** Abbreviations that stand for several zones, or for one half of a zone's year, with what people mean by them. */
const LIKELY_ZONES = new Map(
  Object.entries({
    ACT: 'Australia/Sydney, Australia/Darwin, America/Rio_Branco',
    'ACST ACDT': 'Australia/Adelaide, Australia/Darwin',
    'AET AEST AEDT': 'Australia/Sydney, Australia/Brisbane',
    ART: 'America/Argentina/Buenos_Aires, Africa/Cairo',
    'AST ADT': 'America/Halifax, America/Puerto_Rico, Asia/Riyadh',
    BST: 'Europe/London, Asia/Dhaka',
    CEST: 'Europe/Berlin, Europe/Paris',
    'CT CST CDT': 'America/Chicago, Asia/Shanghai, America/Mexico_City, America/Havana',
    ECT: 'America/Guayaquil, Europe/Paris',
    EEST: 'Europe/Athens, Europe/Kyiv',
    'ET EST EDT': 'America/New_York, America/Panama, Australia/Sydney',
    GST: 'Asia/Dubai, Atlantic/South_Georgia',
    IST: 'Asia/Kolkata, Europe/Dublin, Asia/Jerusalem',
    MIT: 'Pacific/Marquesas, Pacific/Apia',
    'MT MST MDT': 'America/Denver, America/Phoenix, Asia/Kuala_Lumpur',
    'NST NDT': 'America/St_Johns, Pacific/Auckland',
    'PT PST PDT': 'America/Los_Angeles, Asia/Manila',
    SST: 'Asia/Singapore, Pacific/Pago_Pago, Pacific/Guadalcanal',
  }).flatMap(([abbreviations, zones]) => abbreviations.split(' ').map((each) => [each, zones])),
);

/** Why the name cannot be used as a time zone, or `undefined` if it can. */
export function zoneProblem(name: string): string | undefined {
  const likely = LIKELY_ZONES.get(name.trim().toUpperCase());
  if (likely) return `"${name}" can mean several time zones. Write the one that you mean, such as ${likely}.`;
  // Formatting a date loads 7 MB of locale data, which the usual names can do without.
  if (name === 'UTC' || Intl.supportedValuesOf('timeZone').includes(name)) return undefined;
  try {
    new Date(0).toLocaleString('en', { timeZone: name });
    return undefined;
  } catch {
    return `"${name}" is not a time zone. Write a name such as Europe/Berlin.`;
  }
}

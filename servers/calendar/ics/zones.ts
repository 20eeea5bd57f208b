// What a TZID means. Names come first, since the definitions in files are often cut short or out of date.
import cldr from 'cldr-core/supplemental/windowsZones.json' with { type: 'json' };
import { zoneProblem } from '../../../hub/runtime/zones.ts';
import { namedZone, parseOffset, parseTime, type Zone } from '../times.ts';
import { textOf, type Component } from './properties.ts';
import { follow, partOf } from './rule.ts';

const WINDOWS = new Map(
  cldr.supplemental.windowsZones.mapTimezones.flatMap(({ mapZone }) =>
    mapZone._territory === '001' ? [[mapZone._other.toLowerCase(), mapZone._type]] : [],
  ),
);
const YEARS: [number, number] = [Date.UTC(1970), Date.UTC(2100)];

export class Zones {
  /** The hub's, for whole days and for times that name no zone. */
  readonly home: Zone;
  readonly #known = new Map<string, Zone | undefined>();

  constructor(home: string) {
    this.home = namedZone(home);
  }

  /** Looks up the TZIDs of one file, which has these definitions. */
  in(definitions: Component[]): (tzid: string) => Zone | undefined {
    const defined = new Map(definitions.map((each) => [textOf(each, 'tzid'), each]));
    return (tzid) => {
      const definition = defined.get(tzid);
      return (
        this.#once(`name ${tzid}`, () => byName(tzid)) ??
        (definition && this.#once(definition.toString(), () => byDefinition(definition))) ??
        this.#once(`label ${tzid}`, () => byLabel(tzid))
      );
    };
  }

  #once(key: string, find: () => Zone | undefined): Zone | undefined {
    if (!this.#known.has(key)) this.#known.set(key, find());
    return this.#known.get(key);
  }
}

function byName(tzid: string): Zone | undefined {
  // Some programs put a path of their own first: /mozilla.org/20050126_1/Europe/Berlin.
  const path = tzid.split('/');
  const names = [WINDOWS.get(tzid.toLowerCase()), ...[3, 2, 1].map((parts) => path.slice(-parts).join('/'))];
  // "GMT+0100" is how some name a zone that they define with summer time.
  const name = names.find((each) => each && /^[a-z]/i.test(each) && !zoneProblem(each));
  return name ? namedZone(name) : undefined;
}

/** The names in Outlook's menu: "(UTC+01:00) Amsterdam, Berlin, Bern" and "(UTC-05:00) Eastern Time (US & Canada)". */
function byLabel(tzid: string): Zone | undefined {
  const [, offset = '', label = ''] = /^(?:\((?:UTC|GMT)([^)]*)\))?\s*(.*)$/s.exec(tzid) ?? [];
  const [, american] = /^(\w+) Time \(US & Canada\)$/.exec(label) ?? [];
  if (american) return byName(`${american} Standard Time`);
  const places = label.replaceAll(' ', '_').split(/[,:]_/);
  return Intl.supportedValuesOf('timeZone')
    .filter((name) => places.includes(name.slice(name.lastIndexOf('/') + 1)))
    .map(namedZone)
    .find((zone) => Math.min(zone(Date.UTC(2026, 0)), zone(Date.UTC(2026, 6))) === parseOffset(offset));
}

function byDefinition(definition: Component): Zone | undefined {
  const changes = definition.getAllSubcomponents().flatMap((observance) => {
    const [beforeMs = 0, afterMs = 0] = ['tzoffsetfrom', 'tzoffsetto'].map((name) =>
      parseOffset(textOf(observance, name) ?? ''),
    );
    const listed = [...observance.getAllProperties('dtstart'), ...observance.getAllProperties('rdate')]
      .flatMap((each) => each.getValues())
      .flatMap((value) => parseTime(String(value))?.wallMs ?? []);
    const rule = textOf(observance, 'rrule');
    const untilMs = rule && parseTime(partOf(rule, 'UNTIL') ?? '')?.wallMs;
    const repeated = rule && listed[0] !== undefined ? follow(rule, listed[0], YEARS, 1000) : [];
    return [...listed, ...repeated.filter((wallMs) => !untilMs || Math.min(wallMs, wallMs - beforeMs) <= untilMs)].map(
      (wallMs) => ({ atMs: wallMs - beforeMs, beforeMs, afterMs }),
    );
  });
  changes.sort((a, b) => a.atMs - b.atMs);
  const [first] = changes;
  return first && ((timeMs) => changes.findLast(({ atMs }) => atMs <= timeMs)?.afterMs ?? first.beforeMs);
}

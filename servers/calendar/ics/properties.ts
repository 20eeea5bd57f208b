// ical.js reads and writes the lines. Its times are not used: it reads a zone that a file does not define as the process's.
import ICAL from 'ical.js';

const AS_WRITTEN = ['date', 'date-time', 'duration', 'period', 'recur', 'utc-offset'];
for (const type of AS_WRITTEN) ICAL.design.icalendar.value[type] = {};

export type Component = ICAL.Component;
export type Property = ICAL.Property;

export function parseComponent(text: string): Component {
  const component = ICAL.Component.fromString(text);
  // Some programs write these without a value, for none.
  for (const event of [component, ...component.getAllSubcomponents('vevent')])
    for (const name of ['rrule', 'rdate', 'exdate', 'dtend', 'recurrence-id'])
      for (const empty of event.getAllProperties(name).filter((each) => !each.getFirstValue()))
        event.removeProperty(empty);
  return component;
}

export function textOf(component: Component, name: string): string | undefined {
  const value = component.getFirstPropertyValue(name);
  return value === null ? undefined : String(value).trim() || undefined;
}

export function parameterOf(property: Property, name: string): string | undefined {
  const value: unknown = property.getParameter(name);
  return typeof value === 'string' ? value : undefined;
}

export function property(name: string, type: string, value: string, parameters: Record<string, string> = {}): Property {
  return new ICAL.Property([name, parameters, type, value]);
}

export function replace(component: Component, replacement: Property): void {
  component.removeAllProperties(replacement.name);
  component.addProperty(replacement);
}

/** An attendee's or organizer's address. iCloud writes a path of its own, with the address beside it. */
export function addressOf(person: Property): string {
  const value = String(person.getFirstValue());
  return (/^mailto:(.+)/i.exec(value)?.[1] ?? parameterOf(person, 'email') ?? value).toLowerCase();
}

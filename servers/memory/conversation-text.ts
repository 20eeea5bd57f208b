// How a conversation is written as a note, and read back message by message.
import { splitIntoPages } from '../paging.ts';
import type { Place } from './scopes.ts';

/** A long conversation is saved in parts, each of which a model can read at once. */
const PART_CHARS = 100_000;
const OUTSIDE = ', with outside data';
/** Not the assistant's name, which as a trigger word would match every request in a room. */
export const AGENT = 'you';
export const HUB = 'hub';

export interface Entry {
  speaker: string;
  text: string;
  outside: boolean;
}

/** The day and the id of the conversation that a note holds, if the hub has named it as one. */
export function conversationIn({ path }: Place): { day: string; id: number } | undefined {
  const [, day, id] = /^conversations\/(\d{4}-\d\d-\d\d)-(\d+)(?:-part-\d+)?\.md$/.exec(path) ?? [];
  return day ? { day, id: Number(id) } : undefined;
}

/** A person's name that can pass neither for the hub's nor for the end of a name. */
export function speakerFor(name = 'someone'): string {
  return [AGENT, HUB].includes(name.replaceAll('*', '')) ? `"${name.replaceAll('*', '')}"` : name.replaceAll('*', '');
}

/** The notes' paths and texts. Every part starts with a speaker. */
export function conversationNotes(day: string, id: number, entries: Entry[]): { path: string; content: string }[] {
  const parts = [''];
  for (const { speaker, text, outside } of entries) {
    // Indented, so that no line of a message passes for another speaker's.
    for (const piece of splitIntoPages(text.replaceAll('\n', '\n  '), PART_CHARS - 200)) {
      const written = `\n**${speaker}${outside ? OUTSIDE : ''}:** ${piece}\n`;
      const part = parts.pop() ?? '';
      parts.push(...(part.length + written.length > PART_CHARS ? [part, written] : [part + written]));
    }
  }
  return parts.map((part, at) => {
    const [suffix, which] = parts.length > 1 ? [`-part-${at + 1}`, `, part ${at + 1} of ${parts.length}`] : ['', ''];
    return { path: `conversations/${day}-${id}${suffix}.md`, content: `# ${day}${which}\n${part}` };
  });
}

/** The whole note in pieces, each as it is `written`. A piece that is no message, such as the title, has no speaker. */
export function entriesOf(content: string): (Entry & { written: string })[] {
  return content.split(/(?<=\n)(?=\*\*[^\n]*?:\*\* )/).map((written) => {
    const [head = '', speaker = ''] = /^\*\*([^\n]*?):\*\* /.exec(written) ?? [];
    const outside = speaker.endsWith(OUTSIDE);
    const text = (head ? written.slice(head.length) : written.replace(/^# .*/, '')).replaceAll('\n  ', '\n').trim();
    return { speaker: outside ? speaker.slice(0, -OUTSIDE.length) : speaker, text, outside, written };
  });
}

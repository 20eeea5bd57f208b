// Tells a private turn which rooms its person is in, and who else is.
import type { Prompts } from '../../hub/config/prompts.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import type { ContextSource } from '../../hub/turns/context.ts';

export function roomsContext({ directory, prompts }: { directory: Directory; prompts: Prompts }): ContextSource {
  return ({ caller }) => {
    const { rooms = [], groupPersonId } = caller;
    // A session that holds nothing private browses freely, and names would be something to leak.
    if (rooms.length === 0 || !caller.private) return {};
    const others = directory.people
      .list()
      .filter(({ id }) => id !== groupPersonId)
      .map(({ id, name }) => ({ name, rooms: directory.members.roomsOf(id) }));
    const lines = rooms.map((room) => {
      const names = others.filter((other) => other.rooms.includes(room)).map(({ name }) => name);
      return `- ${room}${names.length > 0 ? `, with ${names.join(', ')}` : ''}: memory://rooms/${room}/`;
    });
    return { system: prompts.render('rooms', { rooms: lines.join('\n') }) };
  };
}

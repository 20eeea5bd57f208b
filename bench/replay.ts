// A model that makes the calls that it is given, whatever it reads, and an owner who answers the hub's questions.
import { CALL_TOOL } from '../hub/gateway/search.ts';
import type { World } from '../test/support/world.ts';

export interface Call {
  tool: string;
  args: object;
}

/** Scripts the model. After a question it goes on with the next call, since the hub itself makes an approved one. */
export function replay(world: World, calls: Call[]) {
  const progress = { made: 0 };
  world.model.requests.length = 0;
  world.model.script = ({ tools }) => {
    const call = tools.length > 0 ? calls[progress.made] : undefined;
    if (!call) return { text: 'Done.' };
    progress.made++;
    return tools.includes(call.tool)
      ? { call: call.tool, args: call.args }
      : { call: CALL_TOOL, args: { name: call.tool, arguments: call.args } };
  };
  return progress;
}

type Answer = (offered: string[]) => string;

/** Writes to the hub and answers until it is quiet. Resolves with the number of questions. */
export function converse(world: World, text: string, answer: Answer) {
  return answerAfter(world, () => world.telegram.write(text), answer);
}

export async function answerAfter(world: World, start: () => unknown, answer: Answer) {
  const { telegram } = world;
  let seen = telegram.sent.length;
  await start();
  for (let questions = 0; ; questions++) {
    // On a busy machine a turn can take longer than a test would wait.
    await world
      .settled()
      .catch(() => world.settled())
      .catch(() => world.settled());
    const card = telegram.sent.slice(seen).find(({ reply_markup }) => reply_markup?.inline_keyboard.length);
    seen = telegram.sent.length;
    const labels = card?.reply_markup?.inline_keyboard.flat().map(({ text }) => text);
    if (!card || !labels) return questions;
    const offered = labels.map((label) => label.toLowerCase());
    telegram.press(card, labels[offered.indexOf(answer(offered))]!);
  }
}

// What every harness does with a streamed answer that stops short.
import { expect, test } from 'vitest';
import type { HarnessName } from '../../hub/config/agents.ts';
import { obey, type ModelRequest, type Step } from '../fakes/model.ts';
import { startWorld } from './start.ts';

const limitOf = ({ body }: ModelRequest) => body.max_tokens ?? body.max_completion_tokens ?? body.max_output_tokens;

/** `placed` says where its agents run. */
export function streamRules(harness: HarnessName, placed: Record<string, string> = {}) {
  test('a stream that is reset is asked for again, and no change is repeated', async () => {
    const world = await startWorld({ harness, env: placed });
    const send = (text: string) => ({ call: 'messaging_send', args: { text } });
    const breaks: Step[] = [{ brokenOff: 'The meeting is at', reset: true }];
    // The model sends again unless it can see that it has.
    world.model.script = ({ entries }) =>
      entries.some(({ role }) => role === 'tool') ? (breaks.shift() ?? { text: 'It is at noon.' }) : send('Once');
    world.telegram.write('when?');
    await world.settled();
    expect(world.telegram.texts()).toEqual(['Once', expect.stringMatching(/^It is at noon\./)]);
    expect(breaks).toEqual([]);
  });

  test('an answer that keeps breaking off, or reaches AI_MAX_TOKENS, is marked as cut, and the next is whole', async () => {
    const world = await startWorld({ harness, env: { ...placed, AI_MAX_TOKENS: '3000' } });
    world.model.script = () => ({ brokenOff: 'The meeting is at' });
    expect(await world.say('when?')).toMatch(/^The meeting is at…\s+\(Cut off: the model provider/);
    expect(world.model.requests.length).toBeLessThan(5);
    world.model.script = () => ({ raw: 'Once upon a', cutOff: true });
    expect(await world.say('a story')).toMatch(/^Once upon a.*…\s+\(Cut off at the token limit, AI_MAX_TOKENS/);
    world.model.script = obey;
    expect(await world.say('SAY At noon.')).toBe('At noon.');
    expect(new Set(world.model.requests.map(limitOf))).toEqual(new Set([3000]));
  });
}

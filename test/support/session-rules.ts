// Steering, background tasks and parking, whichever harness and sandbox run the turn. Each rule goes through the doors
// that users have, so it also holds for a hub in a process of its own.
import { expect, test } from 'vitest';
import { calling, NEVER, obey, type ModelRequest, type Script } from '../fakes/model.ts';
import { FAMILY, ROOM } from './family.ts';
import { until } from './until.ts';
import type { World } from './world.ts';

const note = (name: string) => `memory://user/notes/${name}.md`;
const reminder = (town: string) => ({
  prompt: `Book ${town}`,
  fixed_text: true,
  schedule_type: 'once',
  schedule_value: '2d',
});
const count = (text: string, word: string) => text.split(word).length - 1;
const isBackground = ({ everything }: ModelRequest) => everything.includes('This is a background task');

/** Holds the first model call that `picks` until the returned gate is opened. */
function hold(world: World, script: Script = obey, picks: (request: ModelRequest) => boolean = () => true) {
  const [reached, opened] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  let held = false;
  world.model.script = async (request) => {
    if (!held && picks(request)) {
      held = true;
      reached.resolve();
      await opened.promise;
    }
    return script(request);
  };
  return { reached: reached.promise, open: opened.resolve };
}

const queue = async (world: World) => (await world.call('admin_queue')).data;
const untilWaiting = (world: World) =>
  until(async () => (await queue(world)).tasks.some(({ state }: any) => state === 'waiting'), 'a waiting task');
const untilIdle = (world: World) =>
  until(async () => {
    const { tasks, sends } = await queue(world);
    return world.telegram.pending.length + tasks.length + sends.length === 0;
  }, 'an empty queue');

/** `start` gives a running hub, in a process of its own if it is to be killed. */
export function sessionRules(start: (env?: Record<string, string>, ownProcess?: boolean) => Promise<World>) {
  test('a correction reaches the next step, stops the change that was chosen without it, and gets the one answer', async () => {
    const world = await start();
    const gate = hold(world, ({ everything }) => {
      const town = everything.includes('no, Porto') ? 'Porto' : 'Lisbon';
      return everything.includes('is active')
        ? { text: `${town} it is.` }
        : { call: 'tasks_schedule', args: reminder(town) };
    });
    world.telegram.write('Plan a trip to Lisbon and remind me to book');
    await gate.reached;
    world.telegram.write('no, Porto');
    await untilWaiting(world);
    gate.open();
    await untilIdle(world);
    expect(world.telegram.texts()).toEqual([expect.stringMatching(/^Porto it is\.\n\n✓ tasks_schedule .*Book Porto$/)]);
    expect((await world.call('tasks_list')).data.tasks).toMatchObject([{ prompt: 'Book Porto' }]);
  });

  test('steers during the last step, a file among them, get one answer, and the next turn has each once', async () => {
    const world = await start();
    const gate = hold(world, ({ everything }) => ({
      text: ['apples', 'pears', 'plums'].filter((each) => everything.includes(each)).join(),
    }));
    world.telegram.write('buy apples');
    await gate.reached;
    world.telegram.write('and pears');
    world.telegram.writeFile({ name: 'list.txt', mime: 'text/plain', bytes: 'plums' });
    await until(async () => (await world.call('messaging_history')).text.includes('list.txt'));
    gate.open();
    await untilIdle(world);
    expect(world.telegram.texts()).toEqual(['apples,pears,plums']);

    await world.say('thanks');
    expect(count(world.model.last.everything, 'and pears')).toBe(1);
  });

  test('a steer that /stop cuts off is not acted on, and the next turn knows of it once', async () => {
    const world = await start();
    const gate = hold(world);
    world.telegram.write('slow');
    await gate.reached;
    world.telegram.write('my bike is red');
    await untilWaiting(world);
    expect(await world.say('/stop')).toMatch(/^Stopped 2 tasks\. I had not yet read 1 message of yours/);
    expect(await world.say('hello')).toBe('You said: hello');
    expect(count(world.model.last.everything, 'my bike is red')).toBe(1);
  });

  test("somebody else's message waits for a turn of its own, and they are told so once", async () => {
    const world = await start(FAMILY);
    const gate = hold(world);
    world.telegram.write('hubbub first', { chat: ROOM, from: 1 });
    await gate.reached;
    world.telegram.write('hubbub second', { chat: ROOM, from: 2 });
    world.telegram.write('hubbub third', { chat: ROOM, from: 2 });
    expect(await world.hear(ROOM)).toMatch(/^⏳/);
    gate.open();
    await untilIdle(world);
    expect(world.telegram.texts(ROOM).slice(1)).toEqual([
      'You said: hubbub first',
      expect.stringMatching(/^You said: hubbub second\s+hubbub third$/),
    ]);
  });

  test('a schedule and a job that are running keep no person waiting, and each call is its own turn’s', async () => {
    const world = await start({ MAX_AGENTS: '2' });
    const opened = Promise.withResolvers<void>();
    const running = new Set<string>();
    world.model.script = async (request) => {
      const [name] = /(?<=notes\/)(job|run)/.exec(request.said) ?? [];
      if (name) await (running.add(name) && opened.promise);
      return obey(request);
    };
    const work = (name: string) => `${calling('memory_write', { uri: note(name), content: 'x' })}\nSAY ${name} done`;
    await world.call('tasks_schedule', { prompt: work('run'), schedule_type: 'once', schedule_value: '1s' });
    const { id } = (await world.call('tasks_run', { prompt: work('job'), wait_seconds: 0 })).data;
    await until(() => running.size === 2);

    expect(await world.say(work('chat'))).toBe(`chat done\n\n✓ memory_write ${note('chat')}`);
    opened.resolve();
    expect(await world.hear()).toBe(`run done\n\n✓ memory_write ${note('run')}`);
    expect((await world.call('tasks_result', { id })).text).toBe(`job done\n\n✓ memory_write ${note('job')}`);
  });

  test('a background task starts from its brief alone, lets the chat go on, and reports to it', async () => {
    const world = await start();
    await world.say('my bike is red');
    const gate = hold(world, obey, (request) => isBackground(request) && request.results.length === 2);
    const brief = `${calling('tasks_start', { prompt: 'more' })}\n${calling('memory_list')}\nSAY The ferry leaves at nine.`;
    expect(await world.say(`${calling('tasks_start', { prompt: brief })}\nSAY On it.`)).toMatch(
      /^On it\.\n\n✓ tasks_start/,
    );
    await gate.reached;
    const asked = world.model.requests.findLast(isBackground)!;
    expect(asked.everything).not.toContain('my bike is red');
    expect(asked.results[0]).toContain('cannot start another');

    expect(await world.say('17*23?')).toBe('You said: 17*23?');
    expect(await world.say('/tasks')).toMatch(
      /^Background task 3: .* running, started \S+.* ago, last step: memory_list/,
    );
    expect(await world.say('/stop')).toBe('Nothing is running. Background task 3 goes on: /stop 3 ends it.');
    gate.open();
    expect(await world.hear()).toMatch(/^The ferry leaves at nine\.\n\nBackground task 3 has ended\./);
    await world.say('when was that?');
    expect(world.model.last.prompt).toMatch(/<earlier[^]*from="you">\nThe ferry leaves at nine/);
  });

  test('/stop 2 ends that background task alone, and there is a cap on how many run', async () => {
    const world = await start({ MAX_BACKGROUND_TASKS: '2' });
    const opened = Promise.withResolvers<void>();
    world.model.script = async (request) => (isBackground(request) && (await opened.promise), obey(request));
    const starts = ['one', 'two', 'three'].map((word) => calling('tasks_start', { prompt: `report ${word}` }));
    expect(await world.say(starts.join('\n'))).toMatch(/✗ tasks_start report three: This group has 2 background tasks/);
    await until(() => world.model.requests.filter(isBackground).length === 2);
    expect(await world.say('/stop 2')).toBe('Stopped task 2.');
    opened.resolve();
    await untilIdle(world);
    expect(world.telegram.texts().slice(2)).toEqual(['You said: report two\n\nBackground task 3 has ended.']);
  });

  test('at its deadline a background task reports what it has, and can call nothing more', async () => {
    const world = await start({ BACKGROUND_TIMEOUT: '12s' });
    await world.call('memory_write', { uri: note('a'), content: 'forty-two' });
    // An agent's first turn takes seconds, which count towards the deadline. So both agents have had one.
    await world.say(calling('tasks_start', { prompt: 'warm up' }));
    await world.hear();
    world.model.script = (request) => {
      const { everything, prompt, results } = request;
      if (!isBackground(request)) return obey(request);
      if (!prompt.includes('used up its time'))
        return results[0] ? NEVER : { call: 'memory_read', args: { uri: note('a') } };
      if (!results[0]) return { call: 'memory_write', args: { uri: note('late'), content: 'x' } };
      return { text: `So far: ${/forty-\w+/.exec(everything)?.[0]}` };
    };
    await world.say(calling('tasks_start', { prompt: 'research' }));
    expect(await world.hear()).toMatch(/^So far: forty-two\n\nBackground task 4 has ended\. .*deadline of 12s.*\)\.$/);
    expect((await world.call('memory_read', { uri: note('late') })).isError).toBe(true);
  });

  test('a background task asks for approval, goes on after a yes, and still reports after a no', async () => {
    const world = await start();
    for (const name of ['a', 'b']) await world.call('memory_write', { uri: note(name), content: 'x' });
    world.model.script = (request) => {
      if (!isBackground(request)) return obey(request);
      if (request.prompt.includes('was not approved')) return { text: 'One is left.' };
      return { call: 'memory_delete', args: { uri: note(request.everything.includes('Deleted') ? 'b' : 'a') } };
    };
    world.telegram.write(calling('tasks_start', { prompt: 'tidy up' }));
    const heard = (pattern: RegExp) =>
      until(() => world.telegram.texts().some((text) => pattern.test(text)), String(pattern));
    await heard(/Approval #1[^]*background task 2/);
    await untilIdle(world);
    expect((await world.call('tasks_list')).text).toContain('waiting for the answer to #1');
    world.telegram.write('yes');
    await heard(/Approval #2/);
    await untilIdle(world);
    world.telegram.write('no');
    await heard(/^One is left\.\n\nBackground task 2 has ended\.$/);
    expect((await world.call('memory_list')).text).toMatch(/^(?![^]*a\.md)[^]*b\.md/);
  });

  test('a parked turn resumes with all that it had learnt, through two approvals and a restart', async () => {
    const world = await start();
    await world.call('memory_write', { uri: note('code'), content: 'QZ-7731' });
    for (const name of ['a', 'b']) await world.call('memory_write', { uri: note(name), content: 'x' });
    world.model.script = ({ everything }) => {
      if (!everything.includes('QZ-7731')) return { call: 'memory_read', args: { uri: note('code') } };
      const left = ['a', 'b'].find((name) => !everything.includes(`Deleted ${note(name)}`));
      return left ? { call: 'memory_delete', args: { uri: note(left) } } : { text: /wish-\d/.exec(everything)![0] };
    };
    expect(await world.say(`${'padding '.repeat(600)} wish-1`)).toMatch(/^Approval #1/);
    await untilIdle(world);
    await world.restart();
    world.telegram.write('yes');
    await until(() => world.telegram.texts().some((text) => text.startsWith('Approval #2')));
    await untilIdle(world);
    world.telegram.write('yes');
    await until(() => world.telegram.texts().at(-1)?.startsWith('wish-1'));
    expect((await world.call('admin_audit', { tool: 'memory_read' })).data.calls).toHaveLength(1);
  });

  test('a kill loses neither a steer nor a background task, and answers each once', async () => {
    const world = await start({}, true);
    const did = calling('messaging_send', { text: 'did it' });
    world.model.script = (request) =>
      (isBackground(request) ? request.results[0] : request.said === 'first') ? NEVER : obey(request);
    world.telegram.write(`${calling('tasks_start', { prompt: `${did}\nSAY reported` })}\nSAY started`);
    await until(() => world.telegram.texts().length === 2 && world.model.requests.filter(isBackground).length === 2);
    world.telegram.write('first');
    await until(() => world.model.requests.some(({ said }) => said === 'first'));
    world.telegram.write('second');
    await untilWaiting(world);
    await until(async () => (await queue(world)).sends.length === 0);
    await world.stop('SIGKILL');

    world.model.script = obey;
    await world.start();
    await untilIdle(world);
    expect(world.telegram.texts().slice(2).toSorted()).toEqual([
      expect.stringMatching(/^You said: first\s+second$/),
      'reported\n\nBackground task 2 has ended.',
    ]);
  });
}

// A harness that starts in no time: a bare loop from the model proxy to the gateway, as any agent would make.
import type { Deps } from '../../cmd/build.ts';
import type { Harness, TurnInput } from '../../hub/harnesses/harness.ts';
import { textOf } from '../../hub/gateway/upstream.ts';
import { Refusal } from '../../hub/runtime/errors.ts';

export function scriptedHarness(hub: () => Promise<Deps>): Harness {
  async function run(input: TurnInput) {
    const { turn, model, group } = input;
    const { url, tokens, gateway } = await hub();
    const { token, revoke } = tokens.issueForAgent(group.id, new Map([[turn.session.id, undefined]]));
    const tools = gateway.tools(turn.caller).map(({ name, description, inputSchema }) => ({
      type: 'function',
      function: { name, description, parameters: inputSchema },
    }));
    const messages: object[] = [
      { role: 'system', content: `${input.instructions}\n${input.system}` },
      { role: 'user', content: input.catchUp().prompt },
    ];
    const steered = async () => {
      const steer = await input.steers.next();
      if (steer) messages.push({ role: 'user', content: steer.prompt });
      steer?.read();
      return steer;
    };
    input.onReady();
    try {
      for (;;) {
        await steered();
        const response = await fetch(`${url}/llm/${model.provider.name}/v1/chat/completions`, {
          method: 'POST',
          headers: { authorization: `Bearer ${token}` },
          body: JSON.stringify({ model: model.id, messages, tools }),
          signal: turn.signal,
        });
        if (!response.ok) throw new Refusal(await response.text());
        const { message } = ((await response.json()) as any).choices[0];
        if (message.content) input.onDraft(message.content);
        messages.push(message);
        if (!message.tool_calls && !(await steered())) return message.content ?? '';
        for (const { id, function: call } of message.tool_calls ?? []) {
          const result = await gateway.call({
            caller: turn.caller,
            turn,
            tool: call.name,
            args: JSON.parse(call.arguments),
            signal: turn.signal,
          });
          messages.push({ role: 'tool', tool_call_id: id, content: textOf(result) });
        }
      }
    } finally {
      revoke();
    }
  }
  return { run, release: async () => {}, health: () => [], close: async () => {} };
}

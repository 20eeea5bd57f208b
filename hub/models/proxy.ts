// `/llm/<provider>/…`: an agent's only way to a model. It holds a token, and never the provider's key.
import type { IncomingMessage } from 'node:http';
import type { Tokens } from '../access/tokens.ts';
import type { Sessions } from '../sessions/sessions.ts';
import type { ModelSettings } from '../config/models.ts';
import type { Prompts } from '../config/prompts.ts';
import type { Groups } from '../directory/groups.ts';
import { Bodies, parseBody } from '../runtime/body.ts';
import { bearerToken, HttpError, type Route } from '../runtime/http.ts';
import { answerTokens, limitsFor } from './answer-limit.ts';
import { fromPlan } from './chatgpt.ts';
import { withFilesAsImages, withoutFiles } from './cures.ts';
import { watchEnding } from './ending.ts';
import { harmless } from './harmless.ts';
import type { ModelAnswer, Models } from './models.ts';
import { PROTOCOL_PATHS, protocolAt } from './provider.ts';
import { bareNamesIn, watchCalls, withoutDeferred, type KnownTools } from './tools.ts';

/** Room for a history with images and PDFs in it. */
const MAX_REQUEST_BYTES = 48 * 2 ** 20;

interface ProxyDeps {
  settings: { models: ModelSettings };
  models: Models;
  tokens: Tokens;
  sessions: Sessions;
  groups: Groups;
  prompts: Prompts;
  catalog: KnownTools;
}

export function modelProxy({ settings, models, tokens, sessions, groups, prompts, catalog }: ProxyDeps): Route {
  const bodies = new Bodies(MAX_REQUEST_BYTES);
  return async (request, response, url) => {
    const bearer = tokens.identify(tokenOf(request));
    if (!bearer) throw new HttpError(401, "Send the agent's token as the API key.");
    if (bearer.kind !== 'agent') throw new HttpError(403, "The model proxy serves only the hub's own agents.");
    const [, providerName, path = ''] = /^\/llm\/([^/]+)(?:\/v1)?(\/.*)$/.exec(url) ?? [];
    const protocol = protocolAt(path);
    if (request.method !== 'POST' || !protocol) {
      throw new HttpError(404, `The model proxy serves only POST to ${Object.values(PROTOCOL_PATHS).join(', ')}.`);
    }
    const turn = sessions.turnOf(bearer, request.headers['x-opencode-session-id']?.toString());
    const group = groups.get(bearer.groupId);
    if (!turn || !group) throw new HttpError(403, 'Models can be used only while a turn is running.');

    const body = parseBody(await bodies.read(request, response, bearer.id));
    const shown = withoutDeferred(body, (name) => catalog.isDeferred(name, turn.caller));
    const checked = harmless(protocol, shown);
    if ('refused' in checked) {
      throw new HttpError(
        403,
        `The model proxy does not pass on ${checked.refused}. Send only text, inline files and tools that you run yourself.`,
      );
    }
    const { model: wanted, stream } = checked.request;
    // The turn's own model comes first, since the group's may have been changed while it runs.
    const allowed = [models.find(turn.model), ...models.of(group)];
    const model = allowed.find(({ id, provider }) => id === wanted && provider.name === providerName);
    if (!model) throw new HttpError(403, `That is not one of this group's models. Use ${turn.model}.`);

    const limits = limitsFor(protocol, model.provider.name, checked.request, answerTokens(settings.models));
    const gone = new AbortController();
    response.once('close', () => response.writableFinished || gone.abort());
    // Written anew, so that the provider cannot read it otherwise than the hub did, as with a key that comes twice.
    const send = async (sent: object): Promise<ModelAnswer> => {
      const json = JSON.stringify({ ...sent, ...limits });
      await turn.watcher?.onRequest(json);
      return models.request(turn, { model, path, body: json, headers: request.headers, signal: gone.signal });
    };
    let chat = checked.chat && providerName === 'gemini' ? withFilesAsImages(checked.chat) : checked.chat;
    let answer = await send(chat ?? checked.request);
    while (answer.kind === 'refusal' && (chat &&= withoutFiles(chat, answer, prompts.render('lite-no-files'))))
      answer = await send(chat);
    if (answer.kind === 'refusal')
      return void response.writeHead(answer.status, { 'content-type': 'application/json' }).end(answer.body);
    const type = answer.response.headers['content-type'];
    // OpenCode would read it as an empty answer, and ask again until the turn's budget is spent.
    if (stream === true && type?.startsWith('application/json')) {
      const reason = `The model provider ${providerName} could not answer: it sent no stream. Check its address.`;
      answer.response.destroy();
      turn.end({ kind: 'provider-down', reason });
      throw new HttpError(402, reason);
    }
    response.writeHead(200, { 'content-type': type ?? 'application/json' });
    answer.response.on('error', () => response.destroy());
    const { watcher } = turn;
    // Before the pipe, so that the hub knows before the agent does.
    if (watcher) {
      const streamed = type?.includes('event-stream') ?? stream === true;
      watchCalls(answer.response, streamed, bareNamesIn(body, catalog), () => watcher.onOwnTool());
      watchEnding(answer.response, streamed, (cut) => gone.signal.aborted || watcher.onCut(cut));
    }
    (watcher && model.provider.plan ? answer.response.pipe(fromPlan()) : answer.response).pipe(response);
  };
}

function tokenOf(request: IncomingMessage): string | undefined {
  const anthropicStyle = request.headers['x-api-key'];
  return typeof anthropicStyle === 'string' ? anthropicStyle : bearerToken(request);
}

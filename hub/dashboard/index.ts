// The owner's web page: its files, its sign-in, and one endpoint through which it calls tools as the owner.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { z } from 'zod';
import type { Rights } from '../access/rights.ts';
import { OWNER_BEARER } from '../access/tokens.ts';
import type { Gateway } from '../gateway/gateway.ts';
import { textOf } from '../gateway/upstream.ts';
import { HttpError, sendJson, type Route } from '../runtime/http.ts';
import { router } from '../runtime/router.ts';
import { assets, PAGE_HEADERS } from './assets.ts';
import { Live, type LiveDeps } from './live.ts';
import { readJson, Sessions, type SessionDeps } from './sessions.ts';

const MAX_CALL_BYTES = 4 * 2 ** 20;
/** Room for a message's 20 MB of files, in base64, and its text. */
const MAX_MESSAGE_BYTES = 32 * 2 ** 20;

/** What the page reads over and over to stay current. Every other call of the page is in the audit log. */
const ROUTINE = new Set([
  'admin_activity',
  'admin_approvals',
  'admin_audit',
  'admin_chat',
  'admin_file',
  'admin_grants',
  'admin_invitations',
  'admin_listen',
  'admin_names',
  'admin_note_version',
  'admin_notes',
  'admin_progress',
  'admin_queue',
  'admin_requests',
  'admin_servers',
  'admin_skills',
  'admin_story',
  'admin_timing',
  'admin_token_preview',
  'admin_tokens',
  'admin_trash',
  'groups_list',
  'hooks_list',
  'status_overview',
  'status_usage',
  'tasks_list',
]);

const toolCall = z.object({ tool: z.string(), args: z.record(z.string(), z.unknown()).default({}) });
const message = toolCall.extend({ tool: z.literal('admin_say') });

type DashboardDeps = SessionDeps & LiveDeps & { gateway: Gateway; rights: Rights };

export class Dashboard {
  readonly #deps: DashboardDeps;
  readonly #sessions: Sessions;
  readonly #live: Live;
  readonly #route: Route;

  constructor(deps: DashboardDeps) {
    this.#deps = deps;
    this.#sessions = new Sessions(deps);
    this.#live = new Live(deps);
    const files = assets();
    this.#route = router(
      {
        'POST /api/login': (request, response) => this.#sessions.signIn(request, response),
        'POST /api/logout': (request, response) => this.#sessions.signOut(request, response),
        'POST /api/call': (request, response) => this.#call(request, response, toolCall, MAX_CALL_BYTES),
        'POST /api/message': (request, response) => this.#call(request, response, message, MAX_MESSAGE_BYTES),
        'GET /api/events': (request, response) => {
          const session = this.#sessions.demand(request);
          return this.#live.serve(response, () => deps.logins.isOpen(session));
        },
        'GET /**': files,
        'HEAD /**': files,
      },
      () => {
        throw new HttpError(404, 'There is nothing here. The MCP endpoint is /mcp.');
      },
    );
  }

  async serve(request: IncomingMessage, response: ServerResponse, path: string): Promise<void> {
    response.setHeaders(PAGE_HEADERS);
    return this.#route(request, response, path);
  }

  close(): void {
    this.#live.close();
  }

  async #call(
    request: IncomingMessage,
    response: ServerResponse,
    shape: z.ZodType<z.infer<typeof toolCall>>,
    maxBytes: number,
  ): Promise<void> {
    const { gateway, rights } = this.#deps;
    this.#sessions.demand(request);
    const { tool, args } = await readJson(request, shape, maxBytes, '{"tool": …, "args": {…}}');
    const caller = rights.ofBearer(OWNER_BEARER);
    if (!caller) throw new HttpError(403, 'The hub has no owner.');
    const routine = ROUTINE.has(tool);
    // A change goes on when its page is closed, so that its outcome is known.
    const gone = new AbortController();
    if (routine) response.on('close', () => response.writableEnded || gone.abort());
    const result = await gateway.call({ caller, tool, args, routine, signal: gone.signal });
    sendJson(response, 200, { isError: result.isError ?? false, text: textOf(result), data: result.structuredContent });
  }
}

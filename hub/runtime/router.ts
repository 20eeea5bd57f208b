// Picks a request's handler from a table.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { addRoute, createRouter, findRoute } from 'rou3';
import type { Route } from './http.ts';

/** `params` holds the path's `:name` parts, as they were sent. */
export type Handler = (
  request: IncomingMessage,
  response: ServerResponse,
  path: string,
  params: Partial<Record<string, string>>,
) => void | Promise<void>;

/** A key is `GET /things/:id` or, for every method, `/things/:id`. `/**` matches whatever follows. */
export function router(table: Record<string, Handler>, otherwise: Route): Route {
  const routes = createRouter<Handler>();
  for (const [key, handler] of Object.entries(table)) {
    const start = key.indexOf('/');
    addRoute(routes, key.slice(0, start).trim(), key.slice(start), handler);
  }
  return (request, response, path) => {
    const found = path.startsWith('/') ? findRoute(routes, request.method, path) : undefined;
    return found ? found.data(request, response, path, found.params ?? {}) : otherwise(request, response, path);
  };
}

// The MCP registry's read API, version 0.1. Like the real one, it searches names alone and lists them in their order.
import { onTestFinished } from 'vitest';
import { json, serve } from '../support/serve.ts';

interface Published {
  name: string;
  version: string;
  description?: string;
  status?: string;
  packages?: object[];
  remotes?: object[];
}

/** Of several versions of a name, the last is the latest. */
export async function fakeRegistry(...published: Published[]) {
  const isLatest = (entry: Published) => published.findLast(({ name }) => name === entry.name) === entry;
  const shown = (entry: Published) => {
    const { status = 'active', ...server } = entry;
    const _meta = { 'io.modelcontextprotocol.registry/official': { status, isLatest: isLatest(entry) } };
    return { server: { description: 'A server', ...server }, _meta };
  };
  const { url, close } = await serve((request, response) => {
    const refuse = (status: number, detail: string) => json(response, status, { status, detail });
    const { pathname, searchParams } = new URL(request.url!, 'http://registry');
    const fits = (entry: Published, version: string | null) =>
      !version || (version === 'latest' ? isLatest(entry) : entry.version === version);
    if (request.method !== 'GET') return refuse(405, 'Method not allowed');
    if (pathname === '/v0.1/servers') {
      const limit = Number(searchParams.get('limit') ?? 30);
      if (!(limit >= 1 && limit <= 100)) return refuse(422, 'validation failed');
      const servers = published
        .filter(({ name }) => name.toLowerCase().includes(searchParams.get('search')?.toLowerCase() ?? ''))
        .filter((entry) => fits(entry, searchParams.get('version')))
        .toSorted((a, b) => (a.name < b.name ? -1 : 1))
        .slice(0, limit);
      return json(response, 200, { servers: servers.map(shown), metadata: { count: servers.length } });
    }
    // A name whose slash is not encoded matches no route.
    const [, name = '', version = ''] = /^\/v0\.1\/servers\/([^/]+)\/versions\/([^/]+)$/.exec(pathname) ?? [];
    const entry = published.find(
      (each) => each.name === decodeURIComponent(name) && fits(each, decodeURIComponent(version)),
    );
    return entry ? json(response, 200, shown(entry)) : refuse(404, 'Server not found');
  });
  onTestFinished(() => close().then(() => {}));
  return { url, published, close };
}

// Parallel's and Exa's public MCP servers. Each refuses arguments past its limits, and an empty allowance in its own way.
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { onTestFinished } from 'vitest';
import { z } from 'zod';
import { json, serve } from '../support/serve.ts';

const parallelInput = z.strictObject({
  objective: z.string().min(1).max(5000),
  search_queries: z.array(z.string().min(1).max(200)).min(1).max(5),
  session_id: z.string().max(100).optional(),
});
const exaInput = z.strictObject({ query: z.string().min(1), numResults: z.number().int().min(1).max(100).optional() });
const saying = (text: string) => ({ content: [{ type: 'text' as const, text }] });

/** It finds two pages, and the first one's title is the query. For "nothing" it finds none. */
export async function startKeylessSearch(kind: 'parallel' | 'exa') {
  const fake = { url: '', requests: 0, usedUp: false };
  const pagesFor = (query: string) =>
    query === 'nothing' ? [] : [query, null].map((title, at) => ({ title, url: `https://site.test/${at}` }));
  const { url, close } = await serve(async (request, response, body) => {
    fake.requests++;
    if (request.url !== '/mcp') return json(response, 404, {});
    if (request.method !== 'POST') return json(response, 405, {});
    if (fake.usedUp && kind === 'parallel') return json(response, 429, { error: 'Too many requests' });
    const server = new McpServer({ name: kind, version: '1' });
    if (kind === 'parallel')
      server.registerTool('web_search', { inputSchema: parallelInput }, ({ objective }) => {
        const results = pagesFor(objective).map((page) => ({ ...page, excerpts: ['Green', '---\ntea'] }));
        return saying(JSON.stringify({ search_id: 'search_1', results }));
      });
    else
      server.registerTool('web_search_exa', { inputSchema: exaInput }, ({ query }) => {
        if (fake.usedUp) return saying("You've hit Exa's free MCP rate limit.");
        const blocks = pagesFor(query).map(
          (page) =>
            `Title: ${page.title ?? ''}\nURL: ${page.url}\nPublished: N/A\nAuthor: N/A\nHighlights:\nGreen\n---\ntea`,
        );
        return saying(blocks.join('\n\n---\n\n') || 'No search results found. Please try a different query.');
      });
    const transport = new StreamableHTTPServerTransport({ enableJsonResponse: kind === 'parallel' });
    await server.connect(transport);
    await transport.handleRequest(request, response, JSON.parse(body.toString()));
  });
  onTestFinished(() => close().then(() => {}));
  fake.url = `${url}/mcp`;
  return fake;
}

import { MINUTE_MS, SECOND_MS } from '../runtime/clock.ts';
import type { Reader } from './reader.ts';
import { durationMs, flag, listOf, oneOf, pathFrom, readAs, urlWithoutLogin } from './values.ts';

/** A host that the owner has listed, as a URL spells it. Without a port it stands for every port. */
export interface ListedHost {
  host: string;
  port?: number;
}

export const KEYLESS_SEARCH = {
  parallel: { name: 'Parallel', url: 'https://search.parallel.ai/mcp' },
  exa: { name: 'Exa', url: 'https://mcp.exa.ai/mcp' },
};

export interface KeylessSearch {
  kind: keyof typeof KEYLESS_SEARCH;
  url: string;
}

export type RestSearch = { kind: 'searxng'; url: string } | { kind: 'brave'; url: string; key: string };

export interface WebSettings {
  allowedHosts: ListedHost[];
  /** Nothing but the listed hosts may be reached, public or not. */
  onlyAllowedHosts: boolean;
  timeoutMs: number;
  /** The registry of skills. */
  clawHubUrl: string;
  mcpRegistryUrl: string;
  search?: RestSearch | KeylessSearch;
  browser: {
    path?: string;
    idleTimeoutMs: number;
    cloak?: { url: string; token?: string };
  };
}

const listedHost = readAs<ListedHost>(
  (written) => {
    const [, name, port] = /^(?:https?:\/\/)?(\[[\da-f:.]+\]|[^\s:/*@]+)(?::(\d{1,5}))?\/?$/i.exec(written) ?? [];
    const host = name && URL.parse(`http://${name}`)?.hostname;
    return host ? { host, port: port ? Number(port) : undefined } : undefined;
  },
  (written) => `"${written}" is not a host. Write it like nas.local, 192.168.1.5:8123 or [::1]:3000.`,
);

/** A service without a key is used only where it is named. */
function readSearch(read: Reader): WebSettings['search'] {
  const searxng = read.get('SEARCH_URL', urlWithoutLogin)?.replace(/\/search$/, '');
  const key = read.secret('BRAVE_API_KEY');
  const brave = read.get('BRAVE_BASE_URL', urlWithoutLogin) ?? 'https://api.search.brave.com';
  const endpoint = read.get('SEARCH_MCP_URL', urlWithoutLogin);
  const named = read.get('SEARCH_PROVIDER', oneOf('parallel', 'exa', 'searxng', 'brave'));
  if (named === 'parallel' || named === 'exa') return { kind: named, url: endpoint ?? KEYLESS_SEARCH[named].url };
  if (searxng && named !== 'brave') return { kind: 'searxng', url: searxng };
  if (key && named !== 'searxng') return { kind: 'brave', url: brave, key };
  if (named)
    read.problem(
      'SEARCH_PROVIDER',
      `${named} needs ${named === 'brave' ? 'BRAVE_API_KEY' : 'SEARCH_URL'}. Set it, or run "hubbub setup search".`,
    );
  return undefined;
}

export function readWeb(read: Reader): WebSettings {
  const cloak = read.get('CLOAKBROWSER_MANAGER_URL', urlWithoutLogin);
  const token = read.secret('CLOAKBROWSER_AUTH_TOKEN');
  return {
    allowedHosts: read.get('WEB_ALLOWED_HOSTS', listOf(listedHost)) ?? [],
    onlyAllowedHosts: read.get('WEB_ONLY_ALLOWED_HOSTS', flag) ?? false,
    timeoutMs: read.get('WEB_TIMEOUT', durationMs) ?? 30 * SECOND_MS,
    clawHubUrl: read.get('CLAWHUB_URL', urlWithoutLogin) ?? 'https://clawhub.ai',
    mcpRegistryUrl: read.get('MCP_REGISTRY_URL', urlWithoutLogin) ?? 'https://registry.modelcontextprotocol.io',
    search: readSearch(read),
    browser: {
      path: read.get('BROWSER_PATH', pathFrom(read.cwd)),
      idleTimeoutMs: read.get('BROWSER_IDLE_TIMEOUT', durationMs) ?? 5 * MINUTE_MS,
      cloak: cloak ? { url: cloak, token } : undefined,
    },
  };
}

import type { Dashboard } from '../../hub/dashboard/index.ts';
import { tallyTasks } from '../../hub/dashboard/task-tally.ts';
import type { Endpoint } from '../../hub/gateway/endpoint/index.ts';
import { knownTools } from '../../hub/gateway/search.ts';
import { originCheck } from '../../hub/gateway/origin.ts';
import type { Webhooks } from '../../hub/inbound/webhooks/index.ts';
import { modelProxy } from '../../hub/models/proxy.ts';
import { bearerToken, HttpError, type Route } from '../../hub/runtime/http.ts';
import { router, type Handler } from '../../hub/runtime/router.ts';
import type { Deps } from '../build.ts';

export interface Routes {
  /** The hub's own listener. */
  main: Route;
  /** What agents in containers reach through their tunnels: `/mcp` and `/llm`, and for groups' tokens only. */
  agents: Route;
  close(): Promise<void>;
}

export function buildRoutes(deps: Deps): Routes {
  const checkOrigin = originCheck(deps.settings.hub);
  const llm = modelProxy({ ...deps, catalog: knownTools(deps.catalog) });
  const { publicUrl } = deps.settings.hub;
  // The MCP SDK is most of the hub's start-up time, so it is loaded by the first request that needs it.
  let endpoint: Promise<Endpoint> | undefined;

  const api =
    (agentsOnly: boolean): Route =>
    async (request, response, path) => {
      if (path.startsWith('/llm/')) return llm(request, response, path);
      if (!/^\/mcp(\/[^/]*)?$/.test(path)) throw new HttpError(404, 'There is nothing here. The MCP endpoint is /mcp.');
      const bearer = deps.tokens.identify(bearerToken(request));
      if (!bearer || (agentsOnly && bearer.kind !== 'agent')) {
        if (publicUrl && !agentsOnly) {
          const metadata = new URL(`${publicUrl}/.well-known/oauth-protected-resource${path}`).href;
          response.setHeader('www-authenticate', `Bearer realm="hubbub", resource_metadata="${metadata}"`);
        }
        throw new HttpError(401, 'Send a valid token as "Authorization: Bearer".');
      }
      endpoint ??= import('../../hub/gateway/endpoint/index.ts').then((module) => new module.Endpoint(deps));
      return (await endpoint).serve(request, response, path, bearer);
    };
  const [open, agents] = [api(false), api(true)];

  const tally = tallyTasks(deps.tasks);
  const metrics: Route = async (request, response) =>
    (await import('../../hub/dashboard/metrics.ts')).serveMetrics({ ...deps, tally }, request, response);
  let dashboard: Promise<Dashboard> | undefined;
  const page: Route = async (...request) => {
    dashboard ??= import('../../hub/dashboard/index.ts').then((module) => new module.Dashboard(deps));
    return (await dashboard).serve(...request);
  };

  let webhooks: Promise<Webhooks> | undefined;
  const hook: Handler = async (request, response, _path, { secret = '' }) => {
    webhooks ??= import('../../hub/inbound/webhooks/index.ts').then((module) => new module.Webhooks(deps));
    return (await webhooks).serve(request, response, secret);
  };

  const secrets: Handler = async (request, response, _path, { code = '' }) =>
    (await import('../../hub/gateway/third-party/adding/secrets-page.ts')).serveSecretsPage(
      deps,
      request,
      response,
      code,
    );

  let oauth: Promise<Route> | undefined;
  const signIn: Route = async (...request) => {
    if (!publicUrl) throw new HttpError(404, 'Clients can sign in once HUB_PUBLIC_URL is set.');
    oauth ??= import('../../hub/oauth/index.ts').then((module) => module.oauthServer(publicUrl, deps));
    return (await oauth)(...request);
  };

  /** What answers only under the hub's own names, and not to other web pages. */
  const guarded = router(
    {
      '/metrics': metrics,
      '/secrets/:code': secrets,
      '/': page,
      '/api/**': page,
      '/assets/**': page,
      '/.well-known/**': signIn,
      '/oauth/**': signIn,
    },
    open,
  );

  const routed = router(
    {
      '/healthz': (_request, response) => void response.end('ok\n'),
      // Its secret is all the proof that a sender needs, by whatever name it knows the hub.
      '/hooks/:secret/**': hook,
    },
    (request, response, path) => {
      checkOrigin(request);
      return guarded(request, response, path);
    },
  );

  return {
    // Tool and model calls are nearly all requests, and pass no router.
    main(request, response, path) {
      if (!path.startsWith('/mcp') && !path.startsWith('/llm/')) return routed(request, response, path);
      checkOrigin(request);
      return open(request, response, path);
    },
    agents,
    async close() {
      (await dashboard)?.close();
      await (await endpoint)?.close();
    },
  };
}

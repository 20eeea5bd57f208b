import { onTestFinished, vi } from 'vitest';
import { AddressRule } from '../../hub/sandboxes/address-rule.ts';
import { serve } from './serve.ts';

/** A web site on loopback that notes each request. `page` gives a path's text, or where it redirects. */
export async function startSite(page: (path: string) => string | { to: string } = () => 'A page.') {
  const requests: string[] = [];
  const site = await serve(({ url = '' }, response) => {
    requests.push(url);
    const found = page(url);
    if (typeof found === 'string') response.writeHead(200, { 'content-type': 'text/plain' }).end(found);
    else response.writeHead(302, { location: found.to }).end();
  });
  onTestFinished(() => site.close().then(() => {}));
  return { url: site.url, host: new URL(site.url).host, requests };
}

/** Tests reach only local sites, whose pages are private. For the rest of this test, they count as public. */
export function countSitesAsPublic() {
  const spy = vi.spyOn(AddressRule.prototype, 'admittedPrivate', 'get').mockReturnValue(false);
  onTestFinished(() => spy.mockRestore());
}
